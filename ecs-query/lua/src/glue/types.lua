-- Declaring types.
--
-- A type has its `name`, `id`, `kind` and `size`, the number of its `view`, and the `whole` type of
-- which it may be an alias. A value has its `scalar`, and a struct its `fields`. `eid` has no view.
local glue = ...
local World, contexts, fail = glue.World, glue.contexts, glue.fail
local ipairs, setmetatable, tostring, type = ipairs, setmetatable, tostring, type
local concat, find, match, unpack = table.concat, string.find, string.match, table.unpack

local LONGEST_NAME = 255
local HOOKS = { "init", "marshal", "unmarshal", "demarshal" }

local function add(context, of)
  of.whole = of.whole or of
  context.named[of.name], context.types[of.name] = of, of
  if of.whole == of then
    if context.listed[of.rank or 0] ~= of then of.rank = #context.listed + 1 end
    context.by_id[of.id], context.listed[of.rank], context.read_all = of, of, nil
  end
end

local function set_hooks(context, of, hooks)
  for _, hook in ipairs(HOOKS) do of[hook] = hooks[hook] end
  -- With a layout, a primitive can read the type's values straight from the table given to `new`.
  context.layouts[of.name] = not of.init and (of.fields and { of.view, unpack(of.fields) } or of.view) or nil
  context.templates = setmetatable({}, { __mode = "v" })
end

function glue.add_builtin_types(context)
  context.named, context.by_id, context.listed, context.layouts = {}, {}, {}, {}
  -- The same as `named`, but an unknown name is an error.
  context.types = setmetatable({}, {
    __index = function(_, name) fail("there is no type `" .. tostring(name) .. "`") end,
  })
  add(context, { name = "eid", id = -1, kind = "eid", size = 8 })
  add(context, { name = "REMOVED", id = 0, kind = "tag", size = 0, view = 0 })
  set_hooks(context, context.named.REMOVED, {})
end

local function check_name(name, what)
  if type(name) ~= "string" then fail(what .. " needs a `name`") end
  if #name > LONGEST_NAME or not find(name, "^[A-Za-z0-9_]+$") then
    fail("the name of " .. what .. " must be 1 to 255 letters, digits and `_`, not `" .. name .. "`")
  end
end

local function free_id(context, name)
  if context.named[name] then fail("the name `" .. name .. "` is taken") end
  local id = context.fixed_ids[name] or context.last_id + 1
  if id > glue.MOST_TYPES then fail("there is no id left for `" .. name .. "`: the last is 255") end
  return id
end

-- A type that has no id and no view yet. `layout` has the name and the scalar of each field in
-- turn, or the size of a raw type.
local function draft(name, kind, layout)
  check_name(name, "a type")
  local of = { name = name, kind = kind, scalar = kind == "value" and layout[2] or nil }
  of.form = kind .. " " .. concat(layout, " ")
  if kind == "struct" then
    of.fields, of.aliases = {}, {}
    for at = 1, #layout // 2 do
      local field, scalar = layout[2 * at - 1], layout[2 * at]
      check_name(field, "a field")
      if of.aliases[field] then fail("`" .. name .. "` has two fields `" .. field .. "`") end
      of.fields[at] = field
      of.aliases[field] = { name = name .. "_" .. field, kind = "value", scalar = scalar, whole = of }
    end
  end
  return of
end

-- This can be repeated, so that registering again repairs a type that a hook's error has left half
-- made.
local function publish(context, of, hooks)
  add(context, of)
  set_hooks(context, of, hooks)
  for at, field in ipairs(of.fields or {}) do
    local alias = of.aliases[field]
    alias.id, alias.view = of.id, of.view + at
    -- An alias does not replace a type that already has its name.
    if (context.named[alias.name] or alias) == alias then add(context, alias) end
  end
  return of.id, of.size
end

local function declare(context, of, hooks, view, size)
  of.view, of.size, of.whole = view, of.kind == "lua" and -1 or size, of
  of.build = of.fields and glue.builder(of.fields)
  -- A finaliser may have registered a type meanwhile. None can run between these three lines.
  local id = free_id(context, of.name)
  of.id, context.last_id = id, id > context.last_id and id or context.last_id
  context.named[of.name] = of
  return publish(context, of, hooks)
end

function glue.declare_exposed(context, name, kind, view, size, ...)
  declare(context, draft(name, kind, kind == "raw" and { size } or { ... }), {}, view, size)
end

-- The kind that a declaration asks for, and the layout to pass to the primitive.
local function parse(declaration)
  local name, given, layout = tostring(declaration.name), declaration.type, {}
  for at, text in ipairs(declaration) do
    local field, scalar = match(type(text) == "string" and text or "", "^([^:]+):([^:]+)$")
    if not field then fail("a field of `" .. name .. "` is not written `name:scalar`: " .. tostring(text)) end
    layout[2 * at - 1], layout[2 * at] = field, scalar
  end
  if given == "lua" or given == "raw" then
    if #layout > 0 then fail("`" .. name .. "` is a " .. given .. " type, and cannot have fields") end
    if given == "lua" then return given, layout end
    local size = declaration.size
    if not glue.is_count(size) then fail("the raw type `" .. name .. "` needs a whole number as its `size`") end
    return given, { size | 0 }
  elseif #layout > 0 then
    return "struct", layout
  elseif given ~= nil then
    return "value", { "value", tostring(given) }
  end
  return "tag", layout
end

local CALLABLE = { ["function"] = true, table = true, userdata = true }

function World:register(declaration)
  local context = contexts[self]
  if type(declaration) ~= "table" then fail("a declaration must be a table, not " .. glue.describe(declaration)) end
  local hooks, saved, kind, layout = {}, declaration.saved, parse(declaration)
  local of = draft(declaration.name, kind, layout)
  for _, hook in ipairs(HOOKS) do
    local given = declaration[hook]
    if given and not CALLABLE[type(given)] then fail("the `" .. hook .. "` of `" .. of.name .. "` is no function") end
    hooks[hook] = given or nil
  end
  if context.is_lent and saved ~= nil and type(saved) ~= "boolean" then fail "`saved` must be a boolean" end
  of.is_saved = saved ~= false

  -- A game may run a script again, or may have defined the script's type itself. The game decides
  -- whether an exposed type is saved.
  local known = context.is_lent and context.named[of.name]
  if known and known.form then
    if known.form ~= of.form or known.is_saved == not of.is_saved then
      fail("the name `" .. of.name .. "` is taken by a type with another kind, other fields or another `saved`")
    end
    context.own(known.view)
    return publish(context, known, hooks)
  end
  free_id(context, of.name)
  return declare(context, of, hooks, context.define(of.name, of.is_saved, kind, unpack(layout)))
end

local TYPE_NAMES = { eid = "tag", tag = "tag", lua = "lua", struct = "c", raw = "c" }

function World:type(name)
  local of = contexts[self].named[name]
  return of and (of.scalar or TYPE_NAMES[of.kind])
end

function World:component_id(name)
  return contexts[self].types[name].id
end
