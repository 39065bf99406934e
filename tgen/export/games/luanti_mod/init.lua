-- Written by tgen export. It starts players on dry land, and lights or fetches the terrain.

local folder = minetest.get_modpath("tgen")
local file = assert(io.open(folder .. "/world.json"))
local world = assert(minetest.parse_json(file:read("*a")), "tgen's world.json is not JSON")
file:close()
assert(world.version == 1, "tgen's world.json is not version 1. Use the mod that came with it.")

local function to_start(player)
	player:set_pos(vector.new(world.start[1], world.start[2] - 0.5, world.start[3]))
	return true
end

minetest.register_on_newplayer(to_start)
minetest.register_on_respawnplayer(function(player)
	local has_bed = minetest.global_exists("beds") and beds.spawn[player:get_player_name()]
	return not has_bed and to_start(player)
end)

if world.url then
	local function run(name, ...)
		return assert(loadfile(folder .. "/" .. name .. ".lua"))(...)
	end
	-- Luanti gives HTTP only to this file, and only outside a function.
	local http = minetest.request_http_api and minetest.request_http_api()
	run("live", run("fetch", world, http), run("fill", world))
else
	-- The singlenode generator leaves every node in full sunlight, caves too.
	minetest.register_on_generated(function(minp, maxp)
		if maxp.y >= world.floor then
			minetest.fix_light(minp, maxp)
		end
	end)
end
