-- A mod that reads a box of a Luanti world back into found.json, and stops the server.
local folder = minetest.get_worldpath()
local box = minetest.parse_json(io.open(folder .. "/box.json"):read("*a"))
local found = {nodes = {}, known = {}, generator = minetest.get_mapgen_setting("mg_name")}

local function read()
	local trunks, leaves = {}, {}
	for x = box[1], box[4] do for y = box[2], box[5] do for z = box[3], box[6] do
		local at = vector.new(x, y, z)
		local name = minetest.get_node(at).name
		table.insert(found.nodes, {x, y, z, name, minetest.get_node_light(at, 0.5) or 0})
		if minetest.get_item_group(name, "tree") > 0 then table.insert(trunks, at) end
		if minetest.get_item_group(name, "leaves") > 0 then table.insert(leaves, at) end
	end end end

	for _, at in ipairs(trunks) do minetest.remove_node(at) end
	found.decaying = 0
	for _, at in ipairs(leaves) do
		if minetest.get_node_timer(at):is_started() then found.decaying = found.decaying + 1 end
	end

	for _, list in ipairs({"registered_on_newplayers", "registered_on_respawnplayers"}) do
		for _, callback in ipairs(minetest[list]) do
			if minetest.callback_origins[callback].mod == "tgen" then
				callback({
					set_pos = function(_, at) found[list] = {at.x, at.y, at.z} end,
					get_player_name = function() return "visitor" end,
				})
			end
		end
	end
	for name in pairs(minetest.registered_nodes) do table.insert(found.known, name) end
	minetest.safe_file_write(folder .. "/found.json", minetest.write_json(found))
	minetest.request_shutdown()
end

-- Water is read as it was written, before it flows off the edge.
for _, liquid in ipairs({"default:water_source", "default:lava_source"}) do
	minetest.override_item(liquid, {liquidtype = "none"})
end

minetest.after(0, function()
	local low, high = vector.new(box[1], box[2], box[3]), vector.new(box[4], box[5], box[6])
	minetest.emerge_area(low, high, function(_, _, left)
		if left == 0 then read() end
	end)
end)
