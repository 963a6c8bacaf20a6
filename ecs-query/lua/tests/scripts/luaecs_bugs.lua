-- What luaecs gets wrong has its right result here.
package.path = arg[0]:match "^(.*)/" .. "/lib/?.lua"
local kit = require "kit"
local test, same, raises, world = kit.test, kit.same, kit.raises, kit.world

test("overlapping and repeated groups lose nobody, also after a removal", function()
  local w = world(9)
  for eid = 1, 6 do w:group_add(1, eid); w:group_add(2, eid + 3) end
  w:group_enable("red", 1, 2, 1, 1)
  same(w:dumpid "red", { 1, 2, 3, 4, 5, 6, 7, 8, 9 })
  w:remove(1); w:remove(5); w:update()
  w:group_enable("red", 2, 1)
  same(w:dumpid "red", { 2, 3, 4, 6, 7, 8, 9 })
end)

test("clearing a tag on one entity leaves no duplicate", function()
  local w = world(4)
  w:filter("red", "hp")
  w:access(2, "red", false)
  same(w:dumpid "red", { 1, 3, 4 })
  same(select(2, kit.save(w, { "red" }))[1].n, 3)
  w:update "red"
  same(w:dumpid "eid", { 2 })
end)

test("propagate finds a child after a tagged entity without the type", function()
  local w = world()
  w:new { red = true }
  w:new { red = true }
  w:new { link = { up = 1, depth = 0 } }
  w:new { link = { up = 3, depth = 0 } }
  w:propagate("link", "red")
  same(w:dumpid "red", { 1, 2, 3, 4 })
end)

test("changing the first term behind a loop repeats no row", function()
  local w, seen = world(3), {}
  for _ = 1, 3 do w:new { mp = 0 } end
  for e in w:select "mp:update eid:in" do
    seen[#seen + 1], e.mp = e.eid, e.eid
    if e.eid == 5 then w:import(1, { mp = -1 }) end
  end
  same(seen, { 4, 5, 6 })
  same(kit.column(w, "mp"), { -1, 4, 5, 6 })
end)

test("a cursor that is kept across update writes to its own entity or to none", function()
  local w = world(3)
  local kept, doomed = w:fetch(3, "hp:update"), w:fetch(1, "hp:update")
  w:remove(1); w:update(); w:collect()
  kept.hp = 30
  w:submit(kept)
  raises("there is no entity 1", w.submit, w, doomed)
  same(kit.column(w, "hp"), { 2, 30 })
end)

test("a Lua type's new term takes integers", function()
  local w = world(3)
  for e in w:select "hp:in note:new" do e.note = 4 - e.hp end
  same(kit.column(w, "note"), { 3, 2, 1 })
end)

test("select2 raises if the second pattern ends first", function()
  local w = world(2)
  w:import(1, { mp = 1 })
  raises("`mp` has fewer matches", function() for _ in w:select2("hp", "mp") do end end)
end)

test("a failed new, import or instance changes nothing", function()
  local w = world()
  w:register { name = "moody", type = "int", init = function() error "no" end }
  for _, bad in ipairs { { pos = { x = 1 } }, { moody = 1 }, { nothing = 1 }, { link_up = 1 }, { eid = 1 } } do
    local eid = w:new { mp = 1, blue = true }
    bad.hp, bad.note, bad.red, bad.blue = 1, "n", true, false
    assert(not pcall(w.new, w, bad) and not pcall(w.import, w, eid, bad))
    bad.hp = nil
    assert(not pcall(w.template_instance, w, eid, w:template { hp = 1 }, bad))
    same(w:readall(eid), { eid = eid, mp = 1, blue = true })
  end
  same(w:dumpid "eid", { 1, 2, 3, 4, 5 })
end)

test("a word sees all 64 bits, and eid reads as the eid", function()
  local w = world(2)
  w:register { name = "small", type = "word" }
  raises("`small` takes an integer from 0 to 65535, not 4294967297", w.new, w, { small = (1 << 32) + 1 })
  same(w:access(2, "eid"), 2)
end)
