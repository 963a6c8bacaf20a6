-- Accessors. An accessor is a proxy for an entity, which buffers assignments until it is called.
local glue = ...
local World, contexts, fail, get, set = glue.World, glue.contexts, glue.fail, glue.get, glue.set
local ipairs, next, pairs, setmetatable, tostring, type = ipairs, next, pairs, setmetatable, tostring, type
local sort = table.sort

-- Stands for nil in a buffered assignment.
local NOTHING = {}

-- The cache is weak. `unstored` keeps the accessors that have buffered values from being collected.
function glue.forget_accessors(context)
  context.accessors, context.unstored = setmetatable({}, { __mode = "v" }), {}
end

function glue.forget_destroyed(context)
  for accessor, eid in pairs(context.unstored) do
    if not context.exist(eid) then context.unstored[accessor] = nil end
  end
end

local function new_accessor(context, eid)
  -- The buffered values and the proxies of structs are keyed by type. A struct's fields are
  -- buffered under their aliases.
  local accessor, lease, waiting, structs = {}, context.lease, {}, {}
  local cache, unstored = context.accessors, context.unstored

  local function check_lease()
    if context.lease ~= lease then fail "this accessor was kept past a loan or a change of eids" end
  end

  local function read(of)
    check_lease()
    if waiting[of] == NOTHING then return nil end
    if waiting[of] ~= nil then return waiting[of] end
    return (get(context, of, eid))
  end

  local function assign(of, value)
    check_lease()
    if of.kind == "tag" then return set(context, of, eid, value, false) end
    if type(value) == "table" or of.fields then
      fail("an accessor cannot be assigned a whole table or struct, as `" .. of.name .. "` is")
    end
    if value == nil then value = NOTHING end
    -- Put the accessor back in the cache: Lua clears weak entries before it runs the finaliser of
    -- an object that holds the accessor.
    waiting[of], unstored[accessor], cache[eid] = value, eid, cache[eid] or accessor
  end

  local function read_struct(of)
    local value = read(of)
    for field, alias in pairs(value and of.aliases or {}) do
      if waiting[alias] ~= nil then value[field] = read(alias) end
    end
    return value
  end

  local function new_struct(of)
    return setmetatable({}, {
      __index = function(_, field) return of.aliases[field] and read(of.aliases[field]) end,
      __newindex = function(_, field, value)
        assign(of.aliases[field] or fail("`" .. of.name .. "` has no field `" .. tostring(field) .. "`"), value)
      end,
      __pairs = function() return next, read_struct(of) or {}, nil end,
    })
  end

  return setmetatable(accessor, {
    __index = function(_, name)
      if type(name) ~= "string" then return nil end
      local of = context.types[name]
      if not of.fields then return read(of) end
      check_lease()
      if context.get(of.view + 1, eid) == nil then return nil end
      structs[of] = structs[of] or new_struct(of)
      return structs[of]
    end,
    __newindex = function(_, name, value) assign(context.types[name], value) end,
    -- Stores the buffered values in the order of their types. A value that is refused is dropped,
    -- and the rest stay buffered.
    __call = function()
      check_lease()
      local order = {}
      for of in pairs(waiting) do order[#order + 1] = of end
      sort(order, function(one, other) return (one.view or 0) < (other.view or 0) end)
      for _, of in ipairs(order) do
        local value = read(of)
        waiting[of] = nil
        if not next(waiting) then unstored[accessor] = nil end
        set(context, of, eid, value, false)
      end
    end,
  })
end

function World:accessor(eid)
  local context = contexts[self]
  if not context.exist(eid) then return end
  local accessor = context.accessors[eid] or new_accessor(context, eid)
  context.accessors[eid] = accessor
  return accessor
end

function World:accessor_reset()
  glue.forget_accessors(contexts[self])
end
