-- Random calls agree with a model in plain Lua. `ECS_MODEL_CASES` and `ECS_MODEL_SEED` run other cases.
package.path = arg[0]:match "^(.*)/" .. "/lib/?.lua"
local kit, model = require "kit", require "model"
local cases, first = tonumber(os.getenv "ECS_MODEL_CASES") or 24, tonumber(os.getenv "ECS_MODEL_SEED") or 1

for seed = first, first + cases - 1 do
  kit.test("seed " .. seed, function()
    math.randomseed(seed)
    local is_large = seed % 8 == 0
    local m, w = model.new(is_large and 2500 or 40), kit.world()
    for _ = 1, is_large and 4 or 30 do model.run(m, w, is_large and 40 or 10) end
  end)
end
