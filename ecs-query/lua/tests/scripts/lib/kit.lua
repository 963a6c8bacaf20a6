-- Shared by the scripts, each of which raises if anything is wrong.
local kit = {}

-- A value as text, without the private keys of a cursor.
local function text(value)
  if type(value) ~= "table" then return ("%s:%s"):format(math.type(value) or type(value), value) end
  local is_cursor, parts = getmetatable(rawget(value, 2) or rawget(value, 4)) == "ecs.row", {}
  for key, item in pairs(value) do
    if not is_cursor or type(key) == "string" then parts[#parts + 1] = key .. "=" .. text(item) end
  end
  table.sort(parts)
  return "{" .. table.concat(parts, " ") .. "}"
end

function kit.same(got, expected, what)
  if text(got) ~= text(expected) then
    error(("%s\n     got %s\nexpected %s"):format(what or "they differ", text(got), text(expected)), 2)
  end
end

-- The call must raise a string that has these words.
function kit.raises(words, f, ...)
  local is_ok, message = pcall(f, ...)
  if is_ok then error("no error with `" .. words .. "`", 2) end
  if type(message) ~= "string" or not message:find(words, 1, true) then
    error(("the error lacks `%s`: %s"):format(words, message), 2)
  end
end

function kit.test(name, body)
  local is_ok, message = pcall(body)
  if not is_ok then error(name .. ": " .. tostring(message), 0) end
end

-- Ids are 1 to 7, in this order.
function kit.register(w)
  w:register { name = "hp", type = "int" }
  w:register { name = "mp", type = "int" }
  w:register { name = "pos", "x:float", "y:float" }
  w:register { name = "note", type = "lua", saved = false }
  w:register { name = "red" }
  w:register { name = "blue" }
  w:register { name = "link", "up:int64", "depth:int" }
  return w
end

-- A world of those types, whose entities have `hp` from 1 to `count`.
function kit.world(count)
  local w = kit.register(require("ecs").world())
  for i = 1, count or 0 do w:new { hp = i } end
  return w
end

function kit.column(w, name)
  local values = {}
  for e in w:select(name .. ":in") do values[#values + 1] = e[name] end
  return values
end

-- Saves these types, and returns the file's bytes and its sections.
function kit.save(w, names)
  local path = os.tmpname()
  local writer = require("ecs").writer(path)
  for _, name in ipairs(names) do writer:write(w, w:component_id(name)) end
  local sections = writer:close()
  local file <close> = assert(io.open(path, "rb"))
  os.remove(path)
  return file:read "a", sections
end

-- A reader of these bytes.
function kit.reader(bytes)
  local path = os.tmpname()
  assert(assert(io.open(path, "wb")):write(bytes)):close()
  local reader = require("ecs").reader(path)
  os.remove(path)
  return reader
end

return kit
