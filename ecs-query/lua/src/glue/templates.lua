-- Templates. A template is a string with an entry for each component, by ascending id. An entry has
-- a byte for the id, a byte for the form, four bytes for the length of the data, and then the data.
local glue = ...
local World, contexts, fail = glue.World, glue.contexts, glue.fail
local take_list, call_with, append_value = glue.take_list, glue.call_with, glue.append_value
local ipairs, pairs, pcall, type = ipairs, pairs, pcall, type
local concat, sort, spread, pack, unpack = table.concat, table.sort, table.unpack, string.pack, string.unpack

local ENTRY = "<BBs4"
-- The forms. Hooks get the data of `STRING` as a string, and that of `BYTES` as a pointer and a
-- length.
local TAG, BYTES, STRING = 0, 1, 2

local function marshal(of, value)
  local data, len = of.marshal(value)
  if type(data) == "string" then
    return STRING, data
  elseif type(data) ~= "userdata" then
    fail("the `marshal` of `" .. of.name .. "` returned " .. glue.describe(data) .. ", and not a string")
  elseif not glue.take_bytes then
    fail("the `marshal` of `" .. of.name .. "` returned a pointer, which a script in a Rust game may not")
  end
  return BYTES, glue.take_bytes(data, len)
end

local function form_and_data(context, of, value)
  if of.init then value = of.init(value) end
  if of.whole ~= of or not of.view then
    fail("`" .. of.name .. "` is no component, and cannot be in a template")
  elseif of.kind == "tag" then
    if value ~= true then fail("the tag `" .. of.name .. "` can only be `true` in a template") end
    return TAG, ""
  elseif of.marshal then
    return marshal(of, value)
  elseif of.kind == "lua" or of.kind == "raw" then
    fail("`" .. of.name .. "` needs a `marshal` to be in a template")
  end
  local list = {}
  return BYTES, context.encode(of.view, spread(list, 1, append_value(list, 0, of, value)))
end

function World:template(components)
  local context, types, values, entries = contexts[self], {}, {}, {}
  if type(components) ~= "table" then fail("components must be in a table, not " .. glue.describe(components)) end
  for name, value in pairs(components) do
    local of = context.types[name]
    types[#types + 1], values[of] = of, value
  end
  sort(types, function(one, other) return one.id < other.id end)
  for at, of in ipairs(types) do entries[at] = pack(ENTRY, of.id, form_and_data(context, of, values[of])) end
  return concat(entries)
end

-- The entries of a template, which are cached until Lua's next collection. Unless an entry needs a
-- hook, the result also has the `arguments` that add them all to an entity.
local function parse(context, template)
  if type(template) ~= "string" then fail("a template is a string, not " .. glue.describe(template)) end
  local entries, arguments, at, last_id = {}, {}, 1, -1
  while at <= #template do
    local is_whole, id, form, data, after = pcall(unpack, ENTRY, template, at)
    if not is_whole or id <= last_id or form > STRING then fail "the template is damaged" end
    local of = context.by_id[id] or fail("the template has the id " .. id .. ", which no type has here")
    if (form == TAG) ~= (of.kind == "tag") then fail("the template has another kind of type for `" .. of.name .. "`") end
    entries[#entries + 1] = { type = of, form = form, data = data, offset = after - 1 - #data }
    if form ~= TAG and (of.unmarshal or of.kind == "lua") then arguments = nil end
    if arguments then arguments[2 * #entries - 1], arguments[2 * #entries] = of.view, form == TAG or data end
    at, last_id = after, id
  end
  entries.arguments = arguments
  context.templates[template] = entries
  return entries
end

local function hook_arguments(template, entry)
  if entry.form == STRING then return entry.data, nil end
  return glue.address(template, entry.offset), #entry.data
end

function World:template_instance(eid, template, extra)
  local context = contexts[self]
  local entries = context.templates[template] or parse(context, template)
  if extra == nil and entries.arguments then
    context.give(false, eid, spread(entries.arguments))
    return
  end
  local list, len = take_list(), 0
  for at = 1, #entries do
    local entry = entries[at]
    local of = entry.type
    list[len + 1] = of.view
    if entry.form == TAG then
      list[len + 2], len = true, len + 2
    elseif of.unmarshal then
      glue.check_exists(context, eid)
      len = append_value(list, len + 1, of, (of.unmarshal(hook_arguments(template, entry))))
    elseif of.kind == "lua" then
      fail("`" .. of.name .. "` needs an `unmarshal` to come out of a template")
    else
      list[len + 2], len = entry.data, len + 2
    end
  end
  if extra ~= nil then len = glue.append_components(context, list, len, extra) end
  call_with(context.give, false, eid, list, len)
end

function World:template_destruct(template)
  for _, entry in ipairs(parse(contexts[self], template)) do
    if entry.form ~= TAG and entry.type.demarshal then entry.type.demarshal(hook_arguments(template, entry)) end
  end
end
