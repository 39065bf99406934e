-- A mod that runs the Lua in ask.lua, answers in answer.json, and stands in for one player.
-- Luanti's server has no players without its client, so the mod tgen is shown a table that has a
-- name and a position. It sends no map blocks, and keeps none loaded.
local folder = minetest.get_worldpath()
walker = {said = {}}

local real = minetest.get_connected_players
function minetest.get_connected_players()
	if walker.at and minetest.get_last_run_mod() == "tgen" then
		return {{
			get_player_name = function() return "walker" end,
			get_pos = function() return vector.copy(walker.at) end,
		}}
	end
	return real()
end

function minetest.chat_send_all(text)
	table.insert(walker.said, text)
end

-- Water is read as it was written, before it flows.
for _, liquid in ipairs({"default:water_source", "default:lava_source"}) do
	minetest.override_item(liquid, {liquidtype = "none"})
end

-- The nodes of a box, x fastest and then y, as a name and a count for each run.
function walker.read(x0, y0, z0, x1, y1, z1)
	local low, high = vector.new(x0, y0, z0), vector.new(x1, y1, z1)
	local map = VoxelManip(low, high)
	local first, last = map:get_emerged_area()
	local ids, param2, runs, before = map:get_data(), map:get_param2_data(), {}, nil
	for index in VoxelArea:new({MinEdge = first, MaxEdge = last}):iterp(low, high) do
		local key = 256 * ids[index] + param2[index]
		if key ~= before then
			local name = minetest.get_name_from_content_id(ids[index])
			table.insert(runs, {name .. (param2[index] > 0 and " " .. param2[index] or ""), 0})
			before = key
		end
		runs[#runs][2] = runs[#runs][2] + 1
	end
	return runs
end

function walker.emerge(x0, y0, z0, x1, y1, z1)
	walker.is_emerged = false
	minetest.emerge_area(vector.new(x0, y0, z0), vector.new(x1, y1, z1), function(_, _, left)
		walker.is_emerged = left == 0
	end)
end

-- Whether any map block within so many nodes of the walker is not there yet.
function walker.lacks_land(reach)
	local from, at = vector.floor(vector.divide(walker.at, 16)), vector.new()
	local blocks = math.ceil(reach / 16)
	for x = -blocks, blocks do for y = -blocks, blocks do for z = -blocks, blocks do
		at.x, at.y, at.z = 16 * (from.x + x), 16 * (from.y + y), 16 * (from.z + z)
		local function gap(axis)
			return math.max(at[axis] - walker.at[axis], walker.at[axis] - at[axis] - 15, 0)
		end
		if gap("x") ^ 2 + gap("y") ^ 2 + gap("z") ^ 2 <= reach ^ 2 then
			local name = minetest.get_node(at).name
			if name == "ignore" or name == "tgen:waiting" then
				return true
			end
		end
	end end end
	return false
end

local done = 0
minetest.register_globalstep(function()
	if walker.each_step then
		walker.each_step()
	end
	local file = io.open(("%s/ask-%d.lua"):format(folder, done))
	if file then
		local value = assert(loadstring(file:read("*a")))()
		file:close()
		local path = ("%s/answer-%d.json"):format(folder, done)
		minetest.safe_file_write(path, minetest.write_json({value = value, is_done = true}))
		done = done + 1
	end
end)
