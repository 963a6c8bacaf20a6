-- A mod: sheep that graze in cells, and walk towards a pasture while the camera is near.
-- The game has exposed `position`, `velocity` and the tag `visible`.
local herd = {}

function herd.declare(w)
  w:register { name = "sheep", "goal_x:float", "goal_y:float", "speed:float" }
  w:register { name = "arrived" }
end

function herd.populate(w, cells, cell_size)
  for cell = 0, cells - 1 do
    for i = 1, 10 do
      w:group_add(cell, w:new {
        position = { x = cell * cell_size + i, y = 0 },
        velocity = { x = 0, y = 0 },
        sheep = { goal_x = (cell + 0.5) * cell_size, goal_y = 20, speed = 1 + i / 10 },
      })
    end
  end
end

-- Returns how many have arrived so far.
function herd.steer(w)
  for e in w:select "visible sheep:in position:in velocity:out arrived:absent arrived?out" do
    local dx, dy = e.sheep.goal_x - e.position.x, e.sheep.goal_y - e.position.y
    local distance = math.sqrt(dx * dx + dy * dy)
    e.arrived = distance < e.sheep.speed
    local pace = e.arrived and 0 or e.sheep.speed / distance
    e.velocity.x, e.velocity.y = dx * pace, dy * pace
  end
  return w:count "arrived"
end

return herd
