-- Nothing that a script does may crash the process or damage the world.
package.path = arg[0]:match "^(.*)/" .. "/lib/?.lua"
local ecs, kit = require "ecs", require "kit"
local test, same, raises, world = kit.test, kit.same, kit.raises, kit.world
math.randomseed(1)

-- A call may fail, but only with a string that is no panic's.
local function survives(f, ...)
  local is_ok, message = pcall(f, ...)
  assert(is_ok or type(message) == "string" and not message:find "panicked", message)
  return is_ok
end

local function check_whole(w)
  local eids = w:dumpid "eid"
  same(w:count "eid", #eids)
  for at, eid in ipairs(eids) do
    assert(w:readall(eid).eid == eid and (at == 1 or math.ult(eids[at - 1], eid)))
  end
end

test("an error or an abandoned yield in a loop loses only its row", function()
  local w = world(4)
  raises("stop", function()
    for e in w:select "hp:update" do e.hp = -e.hp; assert(e.hp > -2, "stop") end
  end)
  local loop = coroutine.create(function()
    for e in w:select "hp:update" do e.hp = e.hp * 10; coroutine.yield() end
  end)
  coroutine.resume(loop); coroutine.resume(loop)
  w:remove(3); w:update(); w:collect()
  coroutine.resume(loop)
  coroutine.close(loop)
  same(kit.column(w, "hp"), { -10, 20, 4 })
end)

test("a loop goes on through updates that move everybody", function()
  local w, visits = world(5000), 0
  for e in w:select "hp:update eid:in" do
    visits, e.hp = visits + 1, 0
    for eid = e.eid + 1, e.eid + 9 do w:remove(eid) end
    w:update()
  end
  same({ visits, w:count "hp", w:object("hp", 500) }, { 500, 500, 0 })
end)

local function junk_of(w)
  return table.pack(nil, true, false, 0, 1, -1, 2, 7, 1.5, 0 / 0, 1 / 0, math.maxinteger, math.mininteger, 1 << 24,
    "", "hp", "pos", "pos_x", "note", "red", "eid", "REMOVED", "link", "blob", "hp:update pos?update", "mp:new", "\0\0\0\0",
    "\1\1\4\0\0\0abcd", {}, { 1, 2, 3 }, { hp = 1 }, { x = 1, y = 2 }, { name = "extra", type = "raw", size = 1 },
    setmetatable({}, { __index = function(t) return t end }), rawlen, io.stdout, ecs.NULL, coroutine.running(), w,
    w:first "eid hp?update" or {}, world(1):first "hp:update", kit.reader(("\0\0\1"):rep(40)))
end

test("every call takes every kind of argument", function()
  local names = [[register type component_id new import exist access remove update clear clearall readall select
    select2 first check count filter fetch extend submit group_add group_enable group_get propagate temporary swap
    object dumpid memory collect context accessor accessor_reset template template_instance template_destruct
    read_component generate_eid]]
  for name in names:gmatch "%S+" do
    local w = world(3)
    w:register { name = "blob", type = "raw", size = 4 }
    w:import(2, { pos = { x = 1, y = 2 }, note = {}, red = true, blob = "blob", link = { up = 1, depth = 0 } })
    local junk = junk_of(w)
    local function any() return junk[math.random(junk.n)] end
    for at = 1, junk.n do
      survives(w[name], junk[at], any(), any())
      for _ = 1, 25 do survives(w[name], w, junk[at], any(), any(), any(), any()) end
    end
    check_whole(w)
  end
end)

test("a forged cursor reaches no other world, and no other memory", function()
  local w, other = world(3), world(3)
  raises("not a cursor of this world", w.submit, w, other:first "hp:update")
  raises("not a cursor of this world", w.access, w, { 1, 1, 1 }, "hp")
  local junk = junk_of(w)
  for key = 1, 6 do
    for at = 1, junk.n do
      local step, state, cursor = w:select "hp:update pos?out"
      step(state, cursor)
      cursor[key] = junk[at]
      survives(w.submit, w, cursor); survives(w.extend, w, cursor, "mp?update"); survives(w.readall, w, cursor)
      survives(step, state, cursor); survives(step, junk[at], cursor); survives(step, state, junk[at])
      survives(state, junk[at], junk[key])
    end
  end
  check_whole(w)
  same(kit.column(other, "hp"), { 1, 2, 3 })
end)

-- All that a value leads to without the `debug` library.
local function reachable(value, seen)
  if type(value) == "table" and not seen[value] then
    for key, item in pairs(value) do seen[value] = true; reachable(key, seen); reachable(item, seen) end
    for _, item in ipairs(value) do reachable(item, seen) end
    reachable(getmetatable(value), seen)
  end
  return seen
end

test("a cursor can be walked, and leads to nothing of its world", function()
  local w = world(1)
  local cursor = w:first "hp:update"
  w:extend(cursor, "mp?in")
  for found in pairs(reachable(cursor, {})) do assert(not (rawget(found, "give") or rawget(found, "name"))) end
end)

local function context_of(w)
  local name, contexts = debug.getupvalue(w.exist, 1)
  return assert(name == "contexts") and contexts[w]
end

test("the primitives trust no argument", function()
  for name, primitive in pairs(context_of(world())) do
    if type(primitive) == "function" then
      local w = world(3)
      w:import(2, { pos = { x = 1, y = 2 }, note = {}, red = true })
      local junk, own = junk_of(w), context_of(w)
      local roles = { "with", "required", "optional", "probe", "store", "add", "verify", "tag", "lua", "value", "int" }
      local function any()
        local choice = math.random(4)
        return choice < 3 and math.random(0, 11) or choice == 3 and roles[math.random(#roles)] or junk[math.random(junk.n)]
      end
      for _ = 1, 1500 do
        survives(own.plan, math.random(0, 11), roles[math.random(7)])
        survives(own[name], table.unpack({ any(), any(), any(), any(), any(), any(), any() }, 1, math.random(0, 7)))
      end
      same(own.count(own.plan()), #own.eids())
    end
  end
end)

test("finalisers may call back at any allocation", function()
  local w, calls, is_over = world(50), 0, false
  local function arm()
    setmetatable({}, { __gc = function()
      if is_over then return end
      calls = calls + 1
      w:remove(w:new { hp = 0, note = { calls } })
      w:update()
      pcall(w.access, w, 0, "hp")
      w:dumpid "hp"
      arm()
    end })
  end
  collectgarbage()
  collectgarbage("incremental", 50, 1000, 10)
  arm(); arm(); arm()
  for round = 1, 3000 do
    same(#w:dumpid "hp", 50)
    raises("there is no entity 0", w.access, w, 0, "hp")
    local eid = w:new()
    w:template_instance(eid, w:template { mp = round })
    same(w:access(eid, "mp"), round)
    w:remove(eid)
    for e in w:select "hp:in note?in" do assert(e.hp > 0 and not e.note) end
    if round > 200 and calls > 300 then break end
  end
  collectgarbage("incremental", 200, 100, 13)
  is_over = true
  assert(calls > 100, calls)
  check_whole(w)
end)

test("types that a finaliser registers meanwhile get ids and values of their own", function()
  local w, count, during, is_inside = ecs.world(), 0, 0, false
  local function register()
    count = count + 1
    local name = "t" .. count
    w:register { name = name, "a:int", "b:int" }
    w:new { [name] = { a = 0, b = 0 } }
  end
  collectgarbage()
  collectgarbage("incremental", 50, 1000, 10)
  while count < 240 do
    setmetatable({}, { __gc = function()
      if count < 240 then during = during + (is_inside and 1 or 0); register() end
    end })
    is_inside = true; register(); is_inside = false
  end
  collectgarbage("incremental", 200, 100, 13)
  assert(during > 10, during)
  local names = {}
  for i = 1, count do
    assert(not names[w:component_id("t" .. i)] and w:count("t" .. i) == 1)
    names[w:component_id("t" .. i)] = i
  end
end)

test("a world that a finaliser brings back is an error to use", function()
  local back = {}
  do
    local holder = setmetatable({}, { __gc = function(self) back = self end })
    holder.w = world(2)
    holder.step, holder.state, holder.cursor = holder.w:select "hp:update"
  end
  collectgarbage(); collectgarbage()
  raises("collected", back.w.count, back.w, "hp")
  raises("collected", back.step, back.state, back.cursor)
end)

test("a loop keeps its world alive", function()
  local step, state, cursor = world(2):select "hp:in"
  collectgarbage(); collectgarbage()
  same(step(state, cursor).hp, 1)
end)

test("every way to lose a Lua value lets it go", function()
  local ways = {
    function(w) w:remove(1); w:update() end,
    function(w) w:update "red" end,
    function(w) w:clear "note" end,
    function(w) w:clearall() end,
    function(w) w:access(1, "note", 0) end,
    function(w) for e in w:select "note:out" do e.note = 0 end end,
    function(w) pcall(w.new, w, { note = w:access(1, "note"), hp = "x" }); w:clear "note" end,
    function(w)
      local note = w:access(1, "note")
      w:accessor(1).note = function() return note end
      w:remove(1); w:update()
    end,
  }
  for at, lose in ipairs(ways) do
    local w, probe = world(), setmetatable({}, { __mode = "v" })
    w:new { note = {}, red = true, pos = setmetatable({ x = 0, y = 0 }, {}) }
    probe[1] = w:access(1, "note")
    collectgarbage()
    assert(probe[1], at)
    lose(w)
    collectgarbage()
    assert(not probe[1], at)
  end
end)

test("a pointer that a script made up is never freed, and is read only if it can be", function()
  local w, pointer = world(1), nil
  w:register { name = "address", type = "userdata" }
  w:register { name = "number", type = "int64" }
  w:register { name = "bait", type = "lua", marshal = function() return pointer, 8 end }
  w:register { name = "peek", type = "int64", demarshal = function(given) pointer = given end }
  local function read() local found = w:object("address", 1); w:clear "address"; return found end
  local makers = {
    function() return ecs.NULL end,
    function() return io.stdout end,
    function() w:new { address = string.pack("=j", 0x1000) }; return read() end,
    function() w:new { number = 0x2000 }; w:swap("number", "address"); return read() end,
    function() w:read_component(kit.reader("\0\0\0" .. string.pack("=j", 0x3000)), "address", 0, 8, 1); return read() end,
    function() w:template_instance(w:new(), string.pack("<BBs4", 8, 1, string.pack("=j", 0x4000))); return read() end,
  }
  for _, make in ipairs(makers) do
    pointer = make()
    raises("returned a pointer", w.template, w, { bait = 1 })
  end
  w:new { hp = 2 }
  pointer = w:swap("hp", "mp")
  same(w:template { bait = 1 }:sub(-8), string.pack("=i4i4", 1, 2))
  local template = w:template { peek = 7 }
  w:template_destruct(template)
  same(w:template { bait = 1 }:sub(-8), template:sub(-8))
end)

test("a damaged template is refused or gives a whole entity", function()
  local w = world()
  local template = w:template { hp = 1, pos = { x = 1, y = 2 }, red = true }
  raises("damaged", w.template_instance, w, w:new(), template:sub(1, -2))
  for at = 1, #template do
    for _, byte in ipairs { "\0", "\1", "\2", "\4", "\255" } do
      local eid = w:new()
      if not survives(w.template_instance, w, eid, template:sub(1, at - 1) .. byte .. template:sub(at + 1)) then
        same(w:readall(eid), { eid = eid })
      end
    end
  end
end)

test("a damaged file is refused or read, and a refused section changes nothing", function()
  local source, names, refused = world(6), { "eid", "hp", "red" }, 0
  source:remove(2); source:update(); source:filter("red", "hp")
  local bytes, sections = kit.save(source, names)
  local function load(damaged)
    local w, reader = world(), kit.reader(damaged)
    for at, name in ipairs(names) do
      local section, before = sections[at], w:count "eid"
      if not survives(w.read_component, w, reader, name, section.offset, section.stride, section.n) then
        refused = refused + 1
        same({ w:count "eid", w:count(name) }, { before, 0 })
        break
      end
    end
    reader:close()
    check_whole(w)
  end
  for at = 1, #bytes do
    load(bytes:sub(1, at - 1))
    for _, byte in ipairs { "\0", "\255" } do load(bytes:sub(1, at - 1) .. byte .. bytes:sub(at + 1)) end
  end
  assert(refused > #bytes + 20, refused)

  local w, reader = world(), kit.reader(bytes)
  raises("too short", w.read_component, w, reader, "pos", 0, 8, 1 << 23)
  raises("no section has", w.read_component, w, reader, "hp", 0, 4, math.maxinteger)
  raises("no section has", w.read_component, w, reader, "hp", -1, 4, 1)
  raises("damaged", w.read_component, w, kit.reader(("\255"):rep(16)), "eid", 0, nil, 2)
  raises("damaged", w.read_component, w, kit.reader(("\255"):rep(6)), "red", 0, 0, 2)
  raises("there are components for 5", source.read_component, source, reader, "eid", 0, nil, 4)
end)
