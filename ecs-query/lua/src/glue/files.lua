-- Writers and readers. They open files through the global `io` as it is then, so that a game which takes
-- that away leaves scripts no files.
local glue = ...
local ecs, World, contexts, fail, is_count = glue.ecs, glue.World, glue.contexts, glue.fail, glue.is_count
local setmetatable, tostring, type = setmetatable, tostring, type

local MOST_ENTITIES, EID_BYTES, RANK_BYTES = (1 << 24) - 1, 8, 3

local function open(file, mode, descriptor_mode)
  if not io then fail "this Lua has no `io` library, so it cannot open files" end
  if is_count(file) then
    file, mode = "/dev/fd/" .. (file | 0), descriptor_mode
  elseif type(file) ~= "string" then
    fail("a file is a path or a descriptor, not " .. tostring(file))
  end
  local handle, reason = io.open(file, mode)
  return { handle = handle or fail("cannot open " .. reason), path = file }
end

-- Returns what makes an object with these methods, and the private state of each.
local function class(name, methods)
  local metatable = { __index = methods, __name = "ecs." .. name, __metatable = "ecs." .. name }
  local states = setmetatable({}, { __mode = "k", __index = function() fail("this is not a " .. name) end })
  return function(state)
    local object = glue.userdata(metatable)
    states[object] = state
    return object
  end, states
end

local Writer, Reader = {}, {}
local new_writer, writers = class("writer", Writer)
local new_reader, readers = class("reader", Reader)

function ecs.writer(file)
  local state = open(file, "wb", "ab")
  state.sections, state.len = {}, 0
  return new_writer(state)
end

local function close(state)
  local handle = state.handle
  state.handle = nil
  return handle:close()
end

function Writer:write(world, id)
  local state, context = writers[self], contexts[world]
  if not state.handle then fail "the writer is closed" end
  local of = context.by_id[id] or fail("a section is written by the `component_id` of a type, not by " .. tostring(id))
  local count, bytes = context.section(of.view)
  local is_written, reason = state.handle:write(bytes)
  if not is_written then
    close(state)
    fail("cannot write " .. state.path .. ": " .. reason)
  end
  state.sections[#state.sections + 1] = { offset = state.len, stride = of.view and of.size, n = count }
  state.len = state.len + #bytes
end

function Writer:close()
  local state = writers[self]
  if not state.handle then fail "the writer is closed" end
  local is_written, reason = close(state)
  if not is_written then fail("cannot write " .. state.path .. ": " .. reason) end
  return state.sections
end

function ecs.reader(file)
  return new_reader(open(file, "rb", "rb"))
end

function Reader:close()
  local state = readers[self]
  if state.handle then close(state) end
end

-- It looks at the length first, so that a wrong count allocates nothing.
local function read(state, offset, len, name)
  if len == 0 then return "" end
  local size, reason = state.handle:seek "end"
  local bytes
  if size and offset + len <= size and state.handle:seek("set", offset) then
    bytes, reason = state.handle:read(len)
  end
  if bytes and #bytes == len then return bytes end
  fail("cannot read `" .. name .. "` from " .. state.path .. ": " .. (reason or "the file is too short"))
end

function World:read_component(reader, name, offset, stride, count)
  local context, state = contexts[self], readers[reader]
  local of = context.types[name].whole
  if not state.handle then fail "the reader is closed" end
  if not (is_count(offset) and is_count(count) and count <= MOST_ENTITIES) then
    fail("no section has the offset " .. tostring(offset) .. " and " .. tostring(count) .. " entities")
  end
  if not of.view then
    context.load_eids(read(state, offset | 0, (count | 0) * EID_BYTES, name))
    glue.renew(context)
    return count | 0
  elseif of.kind == "lua" then
    fail("`" .. name .. "` has no bytes that a file could hold")
  elseif stride ~= of.size then
    fail("`" .. name .. "` has " .. of.size .. " bytes, and the section's stride is " .. tostring(stride))
  end
  return context.load_section(of.view, read(state, offset | 0, (count | 0) * (RANK_BYTES + of.size), name))
end

function World:generate_eid()
  local context = contexts[self]
  context.generate_eids()
  glue.renew(context)
end
