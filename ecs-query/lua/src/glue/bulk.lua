-- The calls that work on a whole world, type or group. An alias stands for its struct in these.
local glue = ...
local World, contexts = glue.World, glue.contexts

local function view_of(context, name)
  return context.types[name].whole.view
end

function World:update(tag)
  local context = contexts[self]
  if context.update(view_of(context, tag or "REMOVED")) then glue.forget_destroyed(context) end
end

function World:clear(name)
  local context = contexts[self]
  context.clear(view_of(context, name))
end

function World:clearall()
  local context = contexts[self]
  context.clear_all()
  glue.renew(context)
end

function World:dumpid(name)
  local context = contexts[self]
  return context.eids(view_of(context, name))
end

function World:swap(one, other)
  local context = contexts[self]
  local bytes = context.swap(view_of(context, one), view_of(context, other))
  if context.types[one].whole.size > 0 then
    -- The address is valid until the next swap into this type.
    context.swapped[view_of(context, other)] = bytes
    return glue.address(bytes, 0)
  end
end

function World:propagate(name, tag)
  local context = contexts[self]
  context.propagate(view_of(context, name), view_of(context, tag))
end

function World:memory()
  return contexts[self].memory()
end

function World:collect()
  contexts[self].collect()
end

function World:group_add(group, eid)
  contexts[self].group_add(group, eid)
end

function World:group_enable(tag, ...)
  local context = contexts[self]
  context.group_enable(view_of(context, tag), ...)
end

function World:group_get(group)
  return contexts[self].group_get(group)
end
