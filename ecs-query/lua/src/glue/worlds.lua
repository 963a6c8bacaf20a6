-- The `ecs` module, and the state behind each world.
--
-- A world is an empty userdata. Its *context* is the table of its primitives, to which the glue
-- adds its types and caches. Each file takes the standard functions that it needs when it is
-- loaded, so that scripts may replace or remove them.
local glue = ...
local fail, userdata = glue.fail, glue.userdata
if not (string and table and assert and ipairs and load and next and pairs and pcall and select and setmetatable
  and tostring and type) then
  fail "ecs needs Lua's `string` and `table` libraries, and its basic functions such as `load`, when it is opened"
end
local pairs, pcall, setmetatable, tostring, type = pairs, pcall, setmetatable, tostring, type

local MOST_TYPES = 255

local ecs, World = { NULL = glue.NULL }, {}
local world_metatable = { __index = World, __name = "ecs.world", __metatable = "ecs.world" }

function glue.is_count(value)
  return type(value) == "number" and value >= 0 and value < 2 ^ 53 and value % 1 == 0
end

-- Describes a value for an error message.
function glue.describe(value)
  return value == nil and "nil" or "a " .. type(value)
end

local contexts = setmetatable({}, {
  __mode = "k",
  __index = function(_, given)
    if type(given) == "userdata" then fail "this is not a world, or it was lent for a call that has ended" end
    fail("a world was expected, not " .. glue.describe(given) .. ": was a method called with `.` in place of `:`?")
  end,
})

-- Invalidates a world's cursors, loops and accessors. Each holds the *lease*, a number, that was
-- current when it was made.
local function renew(context)
  context.lease = context.renew()
  glue.forget_accessors(context)
end

local function new_context(context)
  context.fixed_ids, context.last_id, context.swapped = {}, 0, {}
  glue.add_builtin_types(context)
  glue.add_rows(context)
  return context
end

local function fix_ids(context, ids)
  if type(ids) ~= "table" then fail("the ids of a world must be a table, not " .. glue.describe(ids)) end
  local names = {}
  for name, id in pairs(ids) do
    local builtin = context.named[name]
    if builtin then
      if id ~= builtin.id then fail("the id of `" .. name .. "` is " .. builtin.id) end
    elseif type(name) ~= "string" or type(id) ~= "number" or id % 1 ~= 0 or id < 1 or id > MOST_TYPES then
      fail("a fixed id is a name with an integer from 1 to 255, not `" .. tostring(name) .. " = " .. tostring(id) .. "`")
    elseif names[id] then
      fail("`" .. name .. "` and `" .. names[id] .. "` are both given the id " .. id)
    else
      names[id], context.fixed_ids[name] = name, id | 0
      if id > context.last_id then context.last_id = id | 0 end
    end
  end
end

function ecs.world(ids)
  local context, world = new_context(glue.primitives()), userdata(world_metatable)
  if ids ~= nil then fix_ids(context, ids) end
  renew(context)
  contexts[world] = context
  return world
end

-- The result is an empty userdata, which C code cannot use.
function World:context()
  local context = contexts[self]
  context.for_c = context.for_c or userdata { __name = "ecs.context", __metatable = "ecs.context" }
  return context.for_c
end

function glue.open_core()
  return ecs
end

function glue.open()
  glue.is_debugging = ecs.DEBUG and true or false
  return ecs
end

-- Returns three functions for a Rust host: one begins a loan, one ends it, and one declares an
-- exposed type or returns why it cannot.
function glue.host(primitives)
  local context, world = new_context(primitives), nil
  context.is_lent = true
  local function finish()
    if world then contexts[world], world = nil, nil end
    context.lease = false
    glue.forget_accessors(context)
  end
  local function begin()
    finish()
    renew(context)
    world = userdata(world_metatable)
    contexts[world] = context
    return world
  end
  local function declare(...)
    local is_declared, reason = pcall(glue.declare_exposed, context, ...)
    return not is_declared and reason or nil
  end
  return begin, finish, declare
end

glue.ecs, glue.World, glue.contexts, glue.renew, glue.MOST_TYPES = ecs, World, contexts, renew, MOST_TYPES
