-- Makes random calls on a world of `kit`'s types, and the same changes to plain tables.
--
-- The model has `entities`, a list in eid order of tables as `readall` gives them, and `groups` of eids.
local kit = require "kit"
local same, random = kit.same, math.random

local DATA, TAGS = { "hp", "mp", "pos", "note", "link" }, { "red", "blue", "REMOVED" }
local ALL = { "hp", "mp", "pos", "note", "link", "red", "blue", "REMOVED" }
local IS_TAG = { red = true, blue = true, REMOVED = true }

local function pick(list) return list[random(#list)] end

local function copy(value)
  if type(value) ~= "table" then return value end
  local result = {}
  for key, item in pairs(value) do result[key] = copy(item) end
  return result
end

local function value_of(m, name)
  if name == "pos" then return { x = random(-99, 99) / 4, y = random(99) + 0.0 } end
  if name == "link" then return { up = random(0, m.last_eid), depth = random(9) } end
  if name == "note" then return pick { "note " .. random(99), random(99), random(99) / 2 } end
  return IS_TAG[name] or random(-999, 999)
end

local function components(m, lacked_by)
  local result = {}
  for _, name in ipairs(ALL) do
    if random(name == "REMOVED" and 12 or 2) == 1 and not lacked_by[name] then result[name] = value_of(m, name) end
  end
  return result
end

local function give(entity, given)
  for name, value in pairs(given) do entity[name] = copy(value) end
end

local function spawn(m, given)
  m.last_eid = m.last_eid + 1
  m.entities[#m.entities + 1] = { eid = m.last_eid }
  give(m.entities[#m.entities], given)
  return m.last_eid
end

local function those(m, condition)
  local found = {}
  for _, entity in ipairs(m.entities) do found[#found + 1] = condition(entity) and entity or nil end
  return found
end

local function holders(m, name) return those(m, function(entity) return entity[name] end) end

local function eids(entities)
  local list = {}
  for at, entity in ipairs(entities) do list[at] = entity.eid end
  return list
end

local function anybody(m) return #m.entities > 0 and pick(m.entities) or nil end

-- A pattern without repeats, and its terms.
local function pattern(actions)
  local terms, words, is_used = {}, {}, {}
  for at = 1, random(3) do
    local name, action = pick(ALL), pick(actions)
    if at == 1 then action = action == ":absent" and ":exist" or action:gsub("?", ":") end
    if not is_used[name] then
      is_used[name], words[#words + 1] = true, name .. action
      terms[#terms + 1] = { name = name, action = action:sub(2), is_optional = action:sub(1, 1) == "?" }
    end
  end
  return table.concat(words, " "), terms
end

local function matches(entity, terms)
  for _, term in ipairs(terms) do
    if not term.is_optional and (entity[term.name] == nil) ~= (term.action == "absent") then return false end
  end
  return true
end

local function check_row(cursor, entity, terms)
  for _, term in ipairs(terms) do
    if term.action == "in" or term.action == "update" then same(cursor[term.name], entity[term.name], term.name) end
  end
end

-- Changes some outputs of a cursor, and returns what writes them all to the model.
local function edit(m, cursor, entity, terms)
  local written = {}
  for _, term in ipairs(terms) do
    local name = term.name
    if term.action == "update" and (IS_TAG[name] or entity[name]) then
      if random(2) == 1 then cursor[name] = (not IS_TAG[name] or random(3) == 1) and value_of(m, name) end
      written[name] = copy(cursor[name])
    end
  end
  return function()
    for name, value in pairs(written) do entity[name] = value or nil end
  end
end

local ROW_ACTIONS = { ":exist", ":absent", ":in", ":update", "?in", "?update" }

-- These may also be made within a loop.
local small = {}

function small.new(m, w)
  local given = components(m, {})
  same(w:new(given), spawn(m, given))
end

function small.import(m, w)
  local entity = anybody(m)
  if not entity then return end
  local given = components(m, entity)
  if entity.hp and random(4) == 1 then
    given.hp = 0
    return kit.raises("already has", w.import, w, entity.eid, given)
  elseif random(2) == 1 then
    w:import(entity.eid, given)
  else
    local extra = { note = given.note }
    given.note = nil
    w:template_instance(entity.eid, w:template(given), extra.note and extra)
    given.note = extra.note
  end
  give(entity, given)
end

function small.access(m, w)
  local entity, name = anybody(m), pick(ALL)
  if not entity then return end
  same(w:access(entity.eid, name) or nil, entity[name])
  if IS_TAG[name] or entity[name] then
    entity[name] = (not IS_TAG[name] or random(2) == 1) and value_of(m, name) or nil
    w:access(entity.eid, name, entity[name])
  end
end

function small.remove(m, w)
  local eid = random(m.last_eid + 1)
  local entity = those(m, function(own) return own.eid == eid end)[1]
  same({ w:exist(eid), w:remove(eid) }, { entity ~= nil, not entity or nil })
  if entity then entity.REMOVED = true end
end

function small.group_add(m, w)
  local entity, group = anybody(m), random(4)
  if not entity then return end
  w:group_add(group, entity.eid)
  m.groups[group][entity.eid] = true
end

function small.fetch(m, w)
  local entity, name = anybody(m), pick(ALL)
  if not entity then return end
  local cursor, terms = w:fetch(entity.eid, name .. "?update"), { { name = name, action = "update" } }
  check_row(cursor, entity, terms)
  edit(m, cursor, entity, terms)()
  w:submit(cursor)
end

function small.accessor(m, w)
  local entity = anybody(m)
  if not (entity and entity.pos) then return end
  local accessor = w:accessor(entity.eid)
  entity.pos.y = accessor.pos.x + 1
  accessor.pos.y = entity.pos.y
  accessor()
end

function small.object(m, w)
  local name = pick(DATA)
  local list = holders(m, name)
  kit.raises("no holder number", w.object, w, name, #list + 1)
  if #list == 0 then return end
  local at = random(#list)
  same(w:object(name, at), list[at][name])
  list[at][name] = value_of(m, name)
  w:object(name, at, list[at][name])
end

function small.temporary(m, w)
  local name = pick { "mp", "note" }
  for _ = 1, random(3) do
    local count, carriers, value = #holders(m, name), holders(m, "blue"), value_of(m, name)
    local carrier = carriers[count + 1]
    same(pcall(w.temporary, w, "blue", name, value), #carriers >= count and not (carrier and carrier[name]))
    if #carriers == count then spawn(m, { blue = true, [name] = value }) end
    if carrier then carrier[name] = carrier[name] or value end
  end
end

local large, small_names, large_names = setmetatable({}, { __index = small }), {}, {}

function large.loop(m, w)
  local text, terms = pattern(ROW_ACTIONS)
  local at, write, stop = 0, nil, random(8) == 1 and random(5)
  local function advance()
    if write then write() end
    repeat at = at + 1 until not m.entities[at] or matches(m.entities[at], terms)
    return m.entities[at]
  end
  for cursor in w:select(text .. " eid:in") do
    local entity = advance()
    same(cursor.eid, entity and entity.eid, text)
    check_row(cursor, entity, terms)
    write = edit(m, cursor, entity, terms)
    if at == stop then return end
    if random(#m.entities // 4 + 3) == 1 then small[pick(small_names)](m, w) end
    if random(9) == 1 and not entity.mp and not text:find "mp" then
      local write_terms, value = write, random(99)
      w:extend(cursor, "mp:new")
      cursor.mp, write = value, function() write_terms(); entity.mp = value end
    end
  end
  same(advance(), nil, text)
end

function large.search(m, w)
  local text, terms = pattern(ROW_ACTIONS)
  local found, first = those(m, function(entity) return matches(entity, terms) end), w:first(text .. " eid")
  same({ w:count(text), first and first.eid, w:check(text) }, { #found, eids(found)[1], found[1] and true }, text)
  if first then check_row(first, found[1], terms) end
end

function large.filter(m, w)
  local tag, keeps, text, terms = pick { "red", "blue" }, random(2) == 1, pattern { ":exist", ":absent" }
  w:filter(tag, text, keeps)
  for _, entity in ipairs(m.entities) do
    if not keeps then entity[tag] = nil end
    entity[tag] = entity[tag] or matches(entity, terms) or nil
  end
end

function large.update(m, w)
  local tag = random(6) == 1 and pick(TAGS) or nil
  w:update(tag)
  m.entities = those(m, function(entity) return not entity[tag or "REMOVED"] end)
  if random(4) == 1 then w:collect() end
end

function large.clear(m, w)
  local name = pick(ALL)
  w:clear(name)
  for _, entity in ipairs(m.entities) do entity[name] = nil end
end

function large.group_enable(m, w)
  local one, other = random(4), random(4)
  same(w:group_get(one), eids(those(m, function(entity) return m.groups[one][entity.eid] end)))
  w:group_enable("red", one, other)
  for _, entity in ipairs(m.entities) do entity.red = m.groups[one][entity.eid] or m.groups[other][entity.eid] end
end

function large.propagate(m, w)
  w:propagate("link", "red")
  local is_red = {}
  for _, entity in ipairs(m.entities) do
    entity.red = entity.red or entity.link and is_red[entity.link.up]
    is_red[entity.eid] = entity.red
  end
end

function large.swap(m, w)
  local one, other = table.unpack(pick { { "hp", "mp" }, { "red", "blue" } })
  w:swap(one, other)
  for _, entity in ipairs(m.entities) do entity[one], entity[other] = entity[other], entity[one] end
end

-- Enough of one kind to fill words and pages, or to leave a type thin among them.
function large.crowd(m, w)
  local given, rare = components(m, {}), pick(DATA)
  for _ = 1, #m.entities < m.crowd and random(m.crowd) or 0 do
    given[rare] = random(150) == 1 and value_of(m, rare) or nil
    same(w:new(given), spawn(m, given))
  end
end

function large.save_and_load(m, w)
  if m.is_lent then return end
  local names = { "eid", "hp", "mp", "pos", "link", "red", "blue", "REMOVED" }
  local bytes, sections = kit.save(w, names)
  local reader, order = kit.reader(bytes), {}
  for at = 1, #names do table.insert(order, random(at), at) end
  w:clearall()
  for _, at in ipairs(order) do
    w:read_component(reader, names[at], sections[at].offset, sections[at].stride, sections[at].n)
  end
  reader:close()
  for _, entity in ipairs(m.entities) do entity.note = nil end
  m.groups, m.last_eid = { {}, {}, {}, {} }, eids(m.entities)[#m.entities] or 0
end

for name in pairs(small) do small_names[#small_names + 1], large_names[#large_names + 1] = name, name end
for name in pairs(large) do large_names[#large_names + 1] = name end
table.sort(small_names); table.sort(large_names)

local model = { copy = copy }

function model.new(crowd, is_lent)
  return { entities = {}, groups = { {}, {}, {}, {} }, last_eid = 0, crowd = crowd, is_lent = is_lent }
end

function model.check(m, w)
  same(w:dumpid "eid", eids(m.entities))
  for _, entity in ipairs(m.entities) do same(w:readall(entity.eid), entity) end
  for _, name in ipairs(ALL) do same(w:dumpid(name), eids(holders(m, name)), name) end
end

function model.run(m, w, steps)
  for _ = 1, steps do large[pick(large_names)](m, w) end
  model.check(m, w)
end

return model
