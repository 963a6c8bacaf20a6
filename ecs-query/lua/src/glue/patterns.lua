-- Patterns, loops and cursors.
--
-- A *row* is a list of terms, with the functions that are generated for it. A world caches a row
-- for each pattern, and each row caches the row that each extension leads to. A script can see the
-- row of a cursor, so the row's context and terms are kept separately, as its *source*.
local glue = ...
local World, contexts, fail, at_cursor = glue.World, glue.contexts, glue.fail, glue.at_cursor
local ipairs, pairs, setmetatable, type = ipairs, pairs, setmetatable, type
local gmatch, match, move = string.gmatch, string.match, table.move

local ACTIONS = {
  exist = {},
  absent = { is_absent = true },
  ["in"] = { reads = true },
  out = { writes = true },
  update = { reads = true, writes = true },
  new = { adds = true },
}

local function copy(original)
  local result = {}
  for key, value in pairs(original) do result[key] = value end
  return result
end

local function is_filter(term)
  return not (term.reads or term.writes or term.adds)
end

-- What is wrong with a term, if anything.
local function fault(term)
  local of = term.type
  if term.is_optional and is_filter(term) then
    return "a filter cannot be optional"
  elseif term.leads and term.is_absent then
    return "the first term cannot be `absent`"
  elseif of.kind == "eid" and (term.writes or term.adds or term.is_absent) then
    return "`eid` can only be read"
  elseif of.kind == "tag" and term.adds then
    return "a tag is added with `?out`"
  elseif of.kind == "raw" and (term.reads or term.writes) then
    return "Lua cannot read or write a raw type"
  end
end

local function parse(context, pattern)
  if type(pattern) ~= "string" then fail("a pattern is a string, not " .. glue.describe(pattern)) end
  local terms = {}
  for text in gmatch(pattern, "[^ ]+") do
    local function refuse(reason) fail("`" .. text .. "` in the pattern `" .. pattern .. "`: " .. reason) end
    local name, mark, action = match(text, "^([A-Za-z0-9_]+)([:?])([a-z]+)$")
    if not name then name, mark, action = match(text, "^[A-Za-z0-9_]+$"), ":", "exist" end
    if not name then refuse "a term is `name`, `name:action` or `name?action`, with spaces between terms" end
    if not ACTIONS[action] then refuse "the actions are exist, absent, in, out, update and new" end
    local term = copy(ACTIONS[action])
    term.type = context.named[name] or refuse "there is no such type"
    term.is_optional, term.leads = mark == "?", #terms == 0
    if fault(term) then refuse(fault(term)) end
    terms[#terms + 1] = term
  end
  if #terms == 0 then fail "the pattern is empty" end
  return terms
end

local sources = setmetatable({}, { __mode = "k", __index = function() fail "the cursor is damaged" end })

local row_metatable = {
  __metatable = "ecs.row",
  __index = function(row, part)
    local make, source = glue.row_parts[part], sources[row]
    if not make then return nil end
    local made = make(row, source.context, source.terms, source.text)
    row[part] = made
    return made
  end,
}

local function new_row(context, text, terms)
  local row = setmetatable({ extensions = {} }, row_metatable)
  sources[row] = { context = context, text = text, terms = terms }
  return row
end

function glue.add_rows(context)
  context.empty_row, context.fetchers = new_row(context, "", {}), {}
  context.rows = setmetatable({}, {
    __index = function(rows, pattern)
      local row = new_row(context, pattern, parse(context, pattern))
      rows[pattern] = row
      return row
    end,
  })
end

-- The first of `terms` that is not a filter, has this type and meets `condition`, and its position.
local function find(terms, of, condition)
  for at, term in ipairs(terms) do
    if term.type == of and not is_filter(term) and (not condition or condition(term)) then return term, at end
  end
end

local function is_output(term) return term.writes or term.adds end

-- The row that results from adding a pattern to `row`, and the terms that must be read.
local function merge(row, pattern)
  local context, old_terms, inputs, has_changed = sources[row].context, sources[row].terms, {}, false
  local terms = move(old_terms, 1, #old_terms, 1, {})
  for _, term in ipairs(parse(context, pattern)) do
    local of = term.type
    term.leads = false
    if term.reads and not find(old_terms, of) then inputs[#inputs + 1] = term end
    local known, at = find(terms, of, function(other) return other.adds == term.adds end)
    if not is_filter(term) and (not known or term.writes and not known.writes) then
      if is_output(term) and of.whole ~= of and find(terms, of.whole, is_output) then
        fail("`" .. of.name .. "` cannot become an output of a cursor that writes `" .. of.whole.name .. "`")
      elseif known then
        terms[at] = copy(known)
        terms[at].writes = true
      else
        terms[#terms + 1] = term
      end
      has_changed = true
    end
  end
  return has_changed and new_row(context, pattern, terms) or row, inputs
end

local function make_extension(row, pattern)
  local extended, inputs = merge(row, pattern)
  row.extensions[pattern] = { row = extended, read = glue.reader(sources[row].context, inputs) }
  return row.extensions[pattern]
end

-- The slow path of a step: writes the row of a loop's cursor, and removes its extensions.
function glue.settle(context, cursor, row)
  if at_cursor(context, cursor) ~= 0 then
    local extended = cursor[2] or row
    if glue.is_debugging and extended.verify then extended.verify(cursor) end
    if extended.write then extended.write(cursor) end
  end
  cursor[2] = false
end

function World:select(pattern)
  local row = contexts[self].rows[pattern]
  return row.start()
end

function World:select2(first_pattern, second_pattern)
  local rows = contexts[self].rows
  local first_step, first, one = rows[first_pattern].start()
  local second_step, second, other = rows[second_pattern].start()
  return function()
    local has_one, has_other = first_step(first, one), second_step(second, other)
    if has_one and has_other then return one, other end
    if has_one or has_other then
      fail("`" .. (has_one and second_pattern or first_pattern) .. "` has fewer matches than the other pattern")
    end
  end
end

function World:first(pattern)
  return contexts[self].rows[pattern].first()
end

function World:check(pattern)
  local context = contexts[self]
  if context.first(context.rows[pattern].matches) then return true end
end

function World:count(pattern)
  local context = contexts[self]
  return context.count(context.rows[pattern].matches)
end

function World:filter(tag, pattern, keeps)
  local context = contexts[self]
  context.filter(context.types[tag].view, context.rows[pattern].holders, keeps)
end

function World:extend(cursor, pattern)
  if type(cursor) ~= "table" or cursor[3] ~= contexts[self].lease then at_cursor(contexts[self], cursor) end
  local row = cursor[2] or cursor[4]
  local extension = row.extensions[pattern] or make_extension(row, pattern)
  extension.read(cursor, cursor[1])
  cursor[2] = extension.row
end

function World:fetch(eid, pattern)
  local context = contexts[self]
  if pattern == nil then return context.exist(eid) and { eid, context.empty_row, context.lease } or nil end
  local fetchers = context.fetchers
  if not fetchers[pattern] then fetchers[pattern] = glue.fetcher(context, merge(context.empty_row, pattern)) end
  return fetchers[pattern](eid)
end

function World:submit(cursor)
  at_cursor(contexts[self], cursor)
  local write = (cursor[2] or cursor[4]).write
  if write then write(cursor) end
end
