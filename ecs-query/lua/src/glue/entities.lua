-- Making entities, and reading and writing the components of one.
local glue = ...
local World, contexts, fail = glue.World, glue.contexts, glue.fail
local ipairs, pairs, select, tostring, type, unpack = ipairs, pairs, select, tostring, type, table.unpack

-- The eid that a cursor is at.
local function at_cursor(context, cursor)
  if type(cursor) ~= "table" then
    fail("a cursor was expected, not " .. (type(cursor) == "number" and "an eid: use `fetch`" or tostring(cursor)))
  elseif cursor[3] ~= context.lease then
    fail("this is not a cursor of this world, or it was kept past " .. (context.is_lent and "a loan" or "a change of eids"))
  end
  return cursor[1]
end

-- A primitive's arguments are collected in a list first, so that it can apply all or none. The list
-- is reused, but a user's function that makes entities meanwhile gets a separate one.
local spare

local function take_list()
  local list = spare or {}
  spare = nil
  return list
end

local function call_with(primitive, first, second, list, len)
  local result = primitive(first, second, unpack(list, 1, len))
  for at = 1, len do list[at] = false end
  spare = list
  return result
end

-- Appends a value as primitives take it, and returns the new length.
local function append_value(list, len, of, value)
  local fields = of.fields
  len = len + 1
  list[len] = value
  if not fields or type(value) ~= "table" then return len end
  for at = 1, #fields do list[len + at] = value[fields[at]] end
  return len + #fields
end

local function check_fields(of, value)
  if not of.fields or type(value) ~= "table" then return end
  for key in pairs(value) do
    if not of.aliases[key] then fail("`" .. of.name .. "` has no field `" .. tostring(key) .. "`") end
  end
end

-- Appends the view and the value of each component. Aliases come last, after their structs.
local function append_components(context, list, len, components)
  if type(components) ~= "table" then fail("components must be in a table, not " .. glue.describe(components)) end
  local types, is_debugging, aliases = context.types, glue.is_debugging, nil
  for name, value in pairs(components) do
    local of = types[name]
    if of.init then value = of.init(value) end
    if of.fields then
      if is_debugging then check_fields(of, value) end
      list[len + 1] = of.view
      len = append_value(list, len + 1, of, value)
    elseif of.whole == of then
      list[len + 1], list[len + 2], len = of.view, value, len + 2
    else
      aliases = aliases or {}
      aliases[of.view] = value
    end
  end
  if aliases then
    for view, value in pairs(aliases) do list[len + 1], list[len + 2], len = view, value, len + 2 end
  end
  return len
end

local function give(context, components, is_new, eid)
  local given = not glue.is_debugging and context.give_plain(context.layouts, components, is_new, eid)
  if given then return given end
  local list = take_list()
  return call_with(context.give, is_new, eid, list, append_components(context, list, 0, components))
end

function World:new(components)
  if components == nil then return contexts[self].give(true, 0) end
  return give(contexts[self], components, true, 0)
end

function World:import(eid, components)
  return give(contexts[self], components, false, eid)
end

function World:exist(eid)
  return contexts[self].exist(eid)
end

function World:remove(entity)
  local context = contexts[self]
  if type(entity) == "table" then entity = at_cursor(context, entity) end
  return context.remove(entity)
end

function glue.no_entity(eid)
  fail("there is no entity " .. tostring(eid))
end

local function check_exists(context, eid)
  if not context.exist(eid) then glue.no_entity(eid) end
  return eid
end

local function get(context, of, eid)
  local view, build = of.view, of.build
  if build then return build(context.get(view, eid)) end
  if view then return context.get(view, eid) end
  return check_exists(context, eid)
end

local function set(context, of, eid, value, takes_bytes)
  if not of.fields then return context.set(of.view, eid, takes_bytes, value) end
  local list = take_list()
  list[1] = takes_bytes
  call_with(context.set, of.view, eid, list, append_value(list, 1, of, value))
end

function World:access(entity, name, ...)
  local context = contexts[self]
  local of = context.types[name]
  if type(entity) == "table" then entity = at_cursor(context, entity) end
  if select("#", ...) == 0 then return get(context, of, entity) end
  set(context, of, entity, ..., false)
end

function World:object(name, position, value)
  local context = contexts[self]
  local of = context.types[name]
  local eid = context.nth(of.whole.view, position)
  if value == nil then return get(context, of, eid) end
  set(context, of, eid, value, true)
  return value
end

function World:temporary(tag, name, value)
  local context = contexts[self]
  local carrier, of = context.types[tag], context.types[name]
  if of.init then value = of.init(value) end
  local list = take_list()
  call_with(context.temporary, carrier.view, of.view, list, append_value(list, 0, of, value))
end

function World:readall(entity)
  local context = contexts[self]
  local cursor = type(entity) == "table" and entity or { entity, context.empty_row, context.lease }
  local read = context.read_all
  if not read then
    local terms = {}
    for at, of in ipairs(context.listed) do terms[at] = { type = of, reads = true, is_optional = true } end
    read = glue.reader(context, terms)
    context.read_all = read
  end
  read(cursor, at_cursor(context, cursor))
  return cursor
end

glue.at_cursor, glue.check_exists, glue.get, glue.set = at_cursor, check_exists, get, set
glue.take_list, glue.call_with = take_list, call_with
glue.append_value, glue.append_components = append_value, append_components
