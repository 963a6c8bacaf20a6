-- Writers and readers. They look up the global `io` at each use, so a game that removes it denies
-- scripts all files.
local glue = ...
local ecs, World, contexts, fail, is_count = glue.ecs, glue.World, glue.contexts, glue.fail, glue.is_count
local pcall, setmetatable, tostring, type = pcall, setmetatable, tostring, type

local MOST_ENTITIES, EID_BYTES, RANK_BYTES = (1 << 24) - 1, 8, 3
-- `ENOENT`, on every system.
local NO_SUCH_FILE = 2

-- The primitives for files need no world, and are made when they are first needed.
local made
local function system()
  made = made or glue.primitives()
  return made
end

local function path_of(file)
  if not io then fail "this Lua has no `io` library, so it cannot open files" end
  if is_count(file) then return system().descriptor_path(file | 0) end
  if type(file) ~= "string" then fail("a file is a path or a descriptor, not " .. tostring(file)) end
  return file
end

local function open(path, mode)
  local handle, reason = io.open(path, mode)
  return handle or fail("cannot open " .. tostring(reason))
end

-- Returns a constructor of objects with these methods, and the table of their private states.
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

-- Whether `io` creates the draft of a file where the system sees it. An `io` that a game has
-- replaced may not.
local function can_draft(path, draft)
  system().drop_draft(path)
  local is_open, handle = pcall(io.open, draft, "wb")
  if not (is_open and handle) then return false end
  handle:close()
  if system().drop_draft(path) then return true end
  if os and os.remove then pcall(os.remove, draft) end
  return false
end

-- A writer buffers its sections until it is closed, so one that fails or is abandoned has changed
-- nothing. It writes them to its `draft`, or to the `handle` of a file that cannot be replaced.
-- With neither, it overwrites the file in place.
function ecs.writer(file)
  local path = path_of(file)
  local state, draft = { path = path, sections = {}, pieces = {}, len = 0 }, system().draft_path(path)
  if not draft then
    state.handle = open(path, is_count(file) and "ab" or "wb")
    return new_writer(state)
  end
  -- A file that `io` would not write is refused here, even if its folder allows a rename.
  local old, _, code = io.open(path, "r+b")
  if old then old:close() end
  if (old or code == NO_SUCH_FILE) and can_draft(path, draft) then
    state.draft = draft
  else
    open(path, "ab"):close()
  end
  return new_writer(state)
end

function Writer:write(world, id)
  local state, context = writers[self], contexts[world]
  if not state.pieces then fail "the writer is closed" end
  local of = context.by_id[id] or fail("a section is written by the `component_id` of a type, not by " .. tostring(id))
  local count, bytes = context.section(of.view)
  local at = #state.sections + 1
  state.pieces[at] = bytes
  state.sections[at] = { offset = state.len, stride = of.view and of.size, n = count }
  state.len = state.len + #bytes
end

-- Closes the handle, and returns the reason if anything fails.
local function write_all(handle, pieces, count)
  for at = 1, count do
    local is_written, reason = handle:write(pieces[at])
    if not is_written then
      handle:close()
      return tostring(reason)
    end
  end
  local is_written, reason = handle:close()
  return not is_written and tostring(reason) or nil
end

function Writer:close()
  local state = writers[self]
  local pieces = state.pieces or fail "the writer is closed"
  state.pieces = nil
  local reason = write_all(state.handle or open(state.draft or state.path, "wb"), pieces, #state.sections)
  if state.draft then
    reason = reason or system().finish_draft(state.path)
    if reason then system().drop_draft(state.path) end
  end
  if reason then fail("cannot write " .. state.path .. ": " .. reason) end
  return state.sections
end

function ecs.reader(file)
  local path = path_of(file)
  return new_reader { handle = open(path, "rb"), path = path }
end

function Reader:close()
  local state = readers[self]
  local handle = state.handle
  state.handle = nil
  if handle then handle:close() end
end

-- Checks the file's length first, so that a wrong count allocates nothing.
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
