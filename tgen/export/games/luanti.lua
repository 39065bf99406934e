-- Written by tgen export. It lights the terrain, and starts players on dry land.

local start = {x = $x, y = $y - 0.5, z = $z}
local floor = $floor

-- The singlenode generator leaves every node in full sunlight, caves too.
minetest.register_on_generated(function(minp, maxp)
	if maxp.y >= floor then
		minetest.fix_light(minp, maxp)
	end
end)

local function to_start(player)
	player:set_pos(start)
	return true
end

minetest.register_on_newplayer(to_start)
minetest.register_on_respawnplayer(function(player)
	local has_bed = minetest.global_exists("beds") and beds.spawn[player:get_player_name()]
	return not has_bed and to_start(player)
end)
