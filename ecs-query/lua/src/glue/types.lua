-- Declaring types.
--
-- A type has its `name`, `id`, `kind` and `size`, the number of its `view`, and the `whole` type of which
-- it may be an alias. A value has its `scalar`, and a struct its `fields`. `eid` has no view.
local glue = ...
local World, contexts, fail = glue.World, glue.contexts, glue.fail
local ipairs, setmetatable, tostring, type = ipairs, setmetatable, tostring, type
local find, match, unpack = string.find, string.match, table.unpack

local LONGEST_NAME = 255
local HOOKS = { "init", "marshal", "unmarshal", "demarshal" }

local function add(context, of)
  of.whole = of.whole or of
  context.named[of.name], context.types[of.name] = of, of
  if of.whole ~= of then return end
  context.by_id[of.id], context.listed[#context.listed + 1], context.read_all = of, of, nil
  -- With a layout, a primitive can take its values straight from the table given to `new`.
  if not of.init then context.layouts[of.name] = of.fields and { of.view, unpack(of.fields) } or of.view end
end

function glue.add_builtin_types(context)
  context.named, context.by_id, context.listed, context.layouts = {}, {}, {}, {}
  -- The same as `named`, for a name that must be known.
  context.types = setmetatable({}, {
    __index = function(_, name) fail("there is no type `" .. tostring(name) .. "`") end,
  })
  add(context, { name = "eid", id = -1, kind = "eid", size = 8 })
  add(context, { name = "REMOVED", id = 0, kind = "tag", size = 0, view = 0 })
end

local function check_name(name, what)
  if type(name) ~= "string" then fail(what .. " needs a `name`") end
  if #name > LONGEST_NAME or not find(name, "^[A-Za-z0-9_]+$") then
    fail("the name of " .. what .. " must be 1 to 255 letters, digits and `_`, not `" .. name .. "`")
  end
end

-- A type that is yet to have a view. `layout` has the name and the scalar of each field in turn.
local function draft(context, name, kind, layout)
  check_name(name, "a type")
  if context.named[name] then fail("the name `" .. name .. "` is taken") end
  local id = context.fixed_ids[name] or context.last_id + 1
  if id > glue.MOST_TYPES then fail("there is no id left for `" .. name .. "`: the last is 255") end
  local of = { name = name, id = id, kind = kind, scalar = kind == "value" and layout[2] or nil }
  if kind == "struct" then
    of.fields, of.aliases = {}, {}
    for at = 1, #layout // 2 do
      local field, scalar = layout[2 * at - 1], layout[2 * at]
      check_name(field, "a field")
      if of.aliases[field] then fail("`" .. name .. "` has two fields `" .. field .. "`") end
      of.fields[at] = field
      of.aliases[field] = { name = name .. "_" .. field, id = id, kind = "value", scalar = scalar, whole = of }
    end
  end
  return of
end

local function declare(context, of, view, size)
  of.view, of.size = view, of.kind == "lua" and -1 or size
  of.build = of.fields and glue.builder(of.fields)
  add(context, of)
  if of.id > context.last_id then context.last_id = of.id end
  for at, field in ipairs(of.fields or {}) do
    local alias = of.aliases[field]
    alias.view = view + at
    -- A type that has the name already keeps it.
    if not context.named[alias.name] then add(context, alias) end
  end
  return of.id, of.size
end

function glue.declare_exposed(context, name, kind, view, size, ...)
  declare(context, draft(context, name, kind, { ... }), view, size)
end

-- The kind that a declaration asks for, and what the primitive is to be told of it.
local function parse(declaration)
  local name, given, layout = tostring(declaration.name), declaration.type, {}
  for at, text in ipairs(declaration) do
    local field, scalar = match(type(text) == "string" and text or "", "^([^:]+):([^:]+)$")
    if not field then fail("a field of `" .. name .. "` is not written `name:scalar`: " .. tostring(text)) end
    layout[2 * at - 1], layout[2 * at] = field, scalar
  end
  if given == "lua" or given == "raw" then
    if #layout > 0 then fail("`" .. name .. "` is a " .. given .. " type, and cannot have fields") end
    return given, { declaration.size or false }
  elseif #layout > 0 then
    return "struct", layout
  elseif given ~= nil then
    return "value", { "value", tostring(given) }
  end
  return "tag", layout
end

function World:register(declaration)
  local context = contexts[self]
  if type(declaration) ~= "table" then fail("a declaration must be a table, not a " .. type(declaration)) end
  local hooks = {}
  for _, hook in ipairs(HOOKS) do hooks[hook] = declaration[hook] or nil end
  local is_saved, kind, layout = declaration.saved ~= false, parse(declaration)
  local of = draft(context, declaration.name, kind, layout)
  for _, hook in ipairs(HOOKS) do of[hook] = hooks[hook] end
  return declare(context, of, context.define(of.name, of.id, is_saved, kind, unpack(layout)))
end

local TYPE_NAMES = { eid = "tag", tag = "tag", lua = "lua", struct = "c", raw = "c" }

function World:type(name)
  local of = contexts[self].named[name]
  return of and (of.scalar or TYPE_NAMES[of.kind])
end

function World:component_id(name)
  return contexts[self].types[name].id
end
