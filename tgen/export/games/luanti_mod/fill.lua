-- Puts land in the place of tgen:waiting, and changes no other node.
--
-- The map generator fills everything with that node. So the map itself records what is still to
-- come, whatever crashes, and nothing that a player built or dug is ever in question.

local world = ...

-- It lets light pass as air does, so that the sky needs no new light.
minetest.register_node("tgen:waiting", {
	description = "Land that has not come yet",
	drawtype = "airlike",
	paramtype = "light",
	sunlight_propagates = true,
	walkable = true,
	pointable = false,
	diggable = false,
	is_ground_content = false,
	drop = "",
	groups = {not_in_creative_inventory = 1, fall_damage_add_percent = -100},
	on_blast = function() end,
})
minetest.register_alias_force("mapgen_singlenode", "tgen:waiting")

local WAITING, AIR = minetest.get_content_id("tgen:waiting"), minetest.CONTENT_AIR
local BLOCK, RUN_BYTES = 16, 6
local byte, min = string.byte, math.min
local nodes, param2 = {}, {}

local function u32(data, at)
	local a, b, c, d = byte(data, at, at + 3)
	return a + b * 0x100 + c * 0x10000 + d * 0x1000000
end

-- The Y just above the run at this byte, and the number of its node.
local function run_at(data, at)
	local top, low, high = u32(data, at), byte(data, at + 4, at + 5)
	return (top < 0x80000000 and top or top - 0x100000000) + world.shift, low + high * 0x100
end

-- The bytes at which the runs of the column at node (x, z) start and end. Rows run south.
local function runs_of(square, x, z)
	local land, side = square.land, square.side
	local entry = land.start + 4 * ((square.z + side - 1 - z) * side + x - square.x)
	local runs = land.start + 4 * (side * side + 1)
	return runs + RUN_BYTES * u32(land.data, entry), runs + RUN_BYTES * u32(land.data, entry + 4)
end

-- Reads whole map blocks into `nodes`. Gives nothing if none of them waits.
local function open(low, high)
	local map = VoxelManip(low, high)
	local count = (high.x - low.x + 1) * (high.y - low.y + 1) * (high.z - low.z + 1)
	map:get_data(nodes)
	for index = 1, count do
		if nodes[index] == WAITING then
			return map, count
		end
	end
end

local function fill_sky(low, high)
	local map, count = open(low, high)
	if map then
		for index = 1, count do
			if nodes[index] == WAITING then
				nodes[index] = AIR
			end
		end
		map:set_data(nodes)
		map:write_to_map(false)
	end
end

local function fill_ground(square, low, high)
	local map = open(low, high)
	if not map then
		return
	end
	local land, has_param2 = square.land, false
	local width, height, above = high.x - low.x + 1, high.y - low.y + 1, high.y + 1
	for z = low.z, high.z do
		for x = low.x, high.x do
			local at, last = runs_of(square, x, z)
			local y, index = low.y, (z - low.z) * height * width + x - low.x + 1
			while y < above do
				local top, id, extra = above, AIR, nil
				if at < last then
					local number
					top, number = run_at(land.data, at)
					top, id, extra = min(top, above), land.ids[number], land.param2[number]
					at = at + RUN_BYTES
				end
				if extra and y < top and not has_param2 then
					map:get_param2_data(param2)
					has_param2 = true
				end
				while y < top do
					if nodes[index] == WAITING then
						nodes[index] = id
						if extra then
							param2[index] = extra
						end
					end
					y, index = y + 1, index + width
				end
			end
		end
	end
	map:set_data(nodes)
	if has_param2 then
		map:set_param2_data(param2)
	end
	map:write_to_map(true)
end

-- `low` and `high` are the corners of whole map blocks within the square, which has its land.
return function(square, low, high)
	local sky = math.ceil((square.land.top + world.shift) / BLOCK) * BLOCK
	if low.y < sky then
		fill_ground(square, low, vector.new(high.x, min(high.y, sky - 1), high.z))
	end
	if high.y >= sky then
		fill_sky(vector.new(low.x, math.max(low.y, sky), low.z), high)
	end
end
