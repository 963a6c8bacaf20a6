-- Rules that the conformance scripts do not reach, and the module's own choices and limits.
package.path = arg[0]:match "^(.*)/" .. "/lib/?.lua"
local ecs, kit = require "ecs", require "kit"
local test, same, raises, world = kit.test, kit.same, kit.raises, kit.world

test("names may begin with a digit or be keywords", function()
  local w = ecs.world()
  w:register { name = "end", "2d:int", "_ENV:bool" }
  w:register { name = "9_", type = "byte" }
  w:new { ["end"] = { ["2d"] = 1, _ENV = false }, ["9_"] = 2 }
  for e in w:select "end:update 9_:in" do e["end"]["2d"] = e["9_"] end
  same(w:access(1, "end"), { ["2d"] = 2, _ENV = false })
  for _, name in ipairs { "a b", 'a"]=os.exit()--', "", "é", ("n"):rep(256) } do
    raises("letters, digits and `_`", w.register, w, { name = name })
    assert(not pcall(w.register, w, { name = "fine", name .. ":int" }))
  end
end)

test("limits are refused with their cause, and use up no id", function()
  local w, fields = ecs.world(), { name = "huge" }
  for i = 1, 1025 do fields[i] = "f" .. i .. ":byte" end
  raises("more than 1024 fields", w.register, w, fields)
  raises("from 1 to 65536 bytes", w.register, w, { name = "huge", type = "raw", size = 65537 })
  raises("two fields `x`", w.register, w, { name = "huge", "x:int", "x:int" })
  for i = 1, 255 do same(w:register { name = "t" .. i }, i) end
  raises("no id left", w.register, w, { name = "more" })
  raises("both given the id", ecs.world, { a = 3, b = 3 })
  raises("from 1 to 255", ecs.world, { a = 256 })
end)

test("a struct of any width goes through every call", function()
  for _, count in ipairs { 1, 15, 16, 17, 47, 48, 49, 50, 51, 254, 1024 } do
    local w, declaration, value = world(), { name = "wide" }, {}
    for i = 1, count do declaration[i], value["f" .. i] = "f" .. i .. ":int", i end
    w:register(declaration)
    w:new { wide = value, hp = 1 }
    w:template_instance(w:new { hp = 2 }, w:template { wide = value })
    w:new { hp = 3 }
    for e in w:select "hp:update wide?update mp?in" do
      if e.wide then e.wide["f" .. count] = -1 end
    end
    value["f" .. count] = -1
    same(w:access(2, "wide"), value)
    same(w:first("wide:in").wide, value)
    same(w:readall(1), { eid = 1, hp = 1, wide = value })
    local e = w:fetch(3, "wide:new")
    e.wide = value
    w:submit(e)
    same(w:object("wide", 3), value)
  end
end)

test("a pattern may name every type", function()
  local w, terms, values = ecs.world(), {}, {}
  for i = 1, 255 do
    w:register { name = "t" .. i, type = "int" }
    terms[i], values["t" .. i] = "t" .. i .. ":update", i
  end
  w:new(values)
  for e in w:select(table.concat(terms, " ")) do e.t255 = e.t1 end
  values.t255, values.eid = 1, 1
  same(w:readall(1), values)
  same(w:count(table.concat(terms, " ")), 1)
end)

test("an optional out is nil where it is lacking, and then zero again", function()
  local w, seen = world(5), {}
  for _, eid in ipairs { 1, 2, 4, 5 } do w:import(eid, { mp = 9, pos = { x = 9, y = 9 } }) end
  for e in w:select "hp:in mp?out pos?out" do
    seen[e.hp] = { e.mp or "nil", e.pos and (e.pos.x or "empty") or "nil" }
    if e.mp then e.mp, e.pos.x, e.pos.y = e.hp, e.hp, 0 end
  end
  same(seen, { { 0, "empty" }, { 1, 1 }, { "nil", "nil" }, { 0, "empty" }, { 4, 4 } })
end)

test("a tag output is nil on each row, unless it leads", function()
  local w, seen = world(3), {}
  w:filter("red", "hp")
  for e in w:select "red:out blue?out hp:in" do
    seen[e.hp] = { e.red, e.blue }
    e.red, e.blue = true, true
  end
  same(seen, { {}, { true }, { true } })
  w:submit(w:first "red:out")
  w:submit(w:fetch(2, "red:out"))
  same(w:dumpid "red", { 2, 3 })
end)

test("an alias cannot become an output beside its struct", function()
  local w = world()
  local e = w:fetch(w:new { pos = { x = 1, y = 2 } }, "pos:update")
  raises("cannot become an output", w.extend, w, e, "pos_x:out")
  w:extend(e, "pos_x:in")
  same(e.pos_x, 1.0)
end)

test("an alias is applied after its struct, and leaves a type its name", function()
  local w = world()
  same(w:access(w:new { pos_y = 5, pos = { x = 1, y = 2 }, pos_x = 4 }, "pos"), { x = 4.0, y = 5.0 })
  w:register { name = "size_w" }
  w:register { name = "size", "w:int" }
  same(w:type "size_w", "tag")
end)

test("tables are read through their metatables", function()
  local w = world()
  local point = setmetatable({ x = 1 }, { __index = { y = 2 } })
  w:new { hp = 1, pos = point }
  w:new(setmetatable({}, { __pairs = function() return next, { pos = point } end }))
  same(kit.column(w, "pos_y"), { 2.0, 2.0 })
end)

test("init may spawn and yield", function()
  local w = world()
  w:register { name = "child", type = "int64", init = function(v) coroutine.yield(); return w:new { hp = v } end }
  local spawn = coroutine.wrap(function() return w:new { child = 7, mp = 1, note = "n" } end)
  spawn()
  w:new { pos = setmetatable({ x = 1, y = 1 }, {}) }
  same(w:readall(spawn()), { eid = 3, child = 2, mp = 1, note = "n" })
end)

test("an error names the user's line, the type and the field", function()
  local w = world(1)
  local _, message = pcall(function()
    for e in w:select "hp pos:new" do e.pos = { x = 1, y = "2" } end
  end)
  assert(message:find "edges.lua:%d+: `pos.y` takes a number, not a string$", message)
  raises("in place of `:`", w.new, { hp = 1 })
  raises("not 2.5 (entity 1)", function() for e in w:select "hp:update" do e.hp = 2.5 end end)
  raises("takes an integer or a string of its 4 bytes, not one of 1", w.new, w, { hp = "3" })
  raises("not an eid: use `fetch`", w.extend, w, 1, "hp:in")
  raises("a cursor was expected, not nil", w.submit, w, nil)
  raises("the `init` of `odd` is no function", w.register, w, { name = "odd", init = 3 })
  raises("`hp:inn` in the pattern `mp hp:inn`", w.select, w, "mp hp:inn")
end)

test("the first term is required outside a loop too", function()
  local w = world(2)
  w:import(2, { mp = 5 })
  same({ w:count "mp?in", w:first("mp?in").mp }, { 1, 5 })
end)

test("old entities join groups, the destroyed join nothing, and the unborn are refused", function()
  local w = world(3)
  w:remove(2); w:update()
  for eid = 3, 1, -1 do w:group_add(1, eid) end
  same(w:group_get(1), { 1, 3 })
  raises("there is no entity 4", w.group_add, w, 1, 4)
end)

test("swap takes Lua types, and keeps every byte", function()
  local w = world(2)
  w:register { name = "other", type = "lua" }
  w:register { name = "padded", "a:bool", "b:word" }
  w:import(1, { note = "n" }); w:import(2, { other = w })
  w:access(1, "hp", -2)
  same(w:swap("note", "other"), nil)
  same({ w:access(1, "other"), w:access(2, "note") }, { "n", w })
  w:swap("hp", "padded"); w:swap("padded", "hp"); w:swap("hp", "hp")
  same(kit.column(w, "hp"), { -2, 2 })
  raises("differ in size", w.swap, w, "note", "red")
end)

test("cursors and accessors end with clearall", function()
  local w = world(1)
  local cursor, accessor, step, state, row = w:fetch(1, "hp:update"), w:accessor(1), w:select "hp:in"
  w:clearall()
  w:new { hp = 5 }
  raises("kept past", w.submit, w, cursor)
  raises("kept past", step, state, row)
  raises("kept past", accessor)
  same(w:accessor(1).hp, 5)
end)

test("an accessor's struct has its fields for pairs", function()
  local w = world()
  local accessor = w:accessor(w:new { pos = { x = 1, y = 2 } })
  accessor.pos.y = 3
  same(accessor.pos, { x = 1.0, y = 3 })
  same(accessor.link, nil)
end)

test("an accessor stores nil, and waits although nobody holds it", function()
  local w = world()
  w:new { note = "n", hp = 1 }
  w:accessor(1).note, w:accessor(1).hp = nil, 2
  w:update()
  collectgarbage()
  w:accessor(1)()
  same({ w:readall(1), w:count "note" }, { { eid = 1, hp = 2 }, 1 })
  setmetatable({ w:accessor(1) }, { __gc = function(holder) holder[1].hp = 3 end })
  collectgarbage(); collectgarbage()
  w:accessor(1)()
  same(w:access(1, "hp"), 3)
end)

test("a raw type is saved, and overwritten by position", function()
  local w = world()
  w:register { name = "blob", type = "raw", size = 3 }
  w:new { blob = "abc" }
  w:object("blob", 1, "xyz")
  same(kit.save(w, { "blob" }), "\0\0\0xyz")
  same(w:readall(1).blob, true)
  raises("cannot read it", w.access, w, 1, "blob")
end)

test("eids far apart are read back, and go on from the last", function()
  local w, gap = world(), 1 << 61
  w:read_component(kit.reader(string.pack("=jjj", 5, gap, gap)), "eid", 0, nil, 3)
  w:new()
  same(w:dumpid "eid", { 5, gap + 6, 2 * gap + 7, 2 * gap + 8 })
  same(kit.save(w, { "eid" }), string.pack("=jjjj", 5, gap, gap, 0))

  w:clearall()
  w:read_component(kit.reader(string.pack("=jj", -3, 0)), "eid", 0, nil, 2)
  w:import(-2, { hp = 1 })
  for e in w:select "hp:update" do e.hp = 2 end
  same({ w:dumpid "eid", w:access(-2, "hp"), w:exist(-1), (pcall(w.new, w)) }, { { -3, -2 }, 2, false, false })
end)

test("renumbering takes Lua values and groups along", function()
  local w = world(4)
  w:import(3, { note = w })
  w:group_add(7, 3)
  w:new()
  w:remove(1); w:update()
  w:generate_eid()
  same({ w:dumpid "eid", w:group_get(7), w:access(2, "note"), w:new() }, { { 1, 2, 3 }, { 2 }, w, 4 })
end)

test("a section that repeats a tag's holder is read, as luaecs writes those", function()
  local w = world(3)
  same(w:read_component(kit.reader "\0\0\1\0\0\0\0\0\1", "red", 0, 0, 3), 2)
  same(w:dumpid "red", { 2, 3 })
end)

test("a full disk is an error", function()
  local is_there, writer = pcall(ecs.writer, "/dev/full")
  if not is_there then return end
  writer:write(world(1), 1)
  raises("cannot write /dev/full", writer.close, writer)
end)
