-- Generates the boxes in `wanted`, one after another, and logs the seconds that each took. If
-- `keeps`, it saves each mapchunk's nodes as runs and deletes it, so that the next has no neighbour.
local folder = core.get_worldpath()

core.register_on_generated(function(low, high)
	if not keeps then return end
	local box, first, last = core.get_mapgen_object("voxelmanip")
	local nodes, runs, id, count = box:get_data(), {}, nil, 0
	for index in VoxelArea:new({MinEdge = first, MaxEdge = last}):iterp(low, high) do
		if id and nodes[index] ~= id then
			runs[#runs + 1] = core.get_name_from_content_id(id) .. " " .. count
			count = 0
		end
		id, count = nodes[index], count + 1
	end
	runs[#runs + 1] = core.get_name_from_content_id(id) .. " " .. count
	core.safe_file_write(("%s/%d_%d_%d.runs"):format(folder, low.x, low.y, low.z), table.concat(runs, " "))
end)

local function generate(number)
	if not wanted[number] then return core.after(wait, core.request_shutdown) end
	local low, high = vector.new(unpack(wanted[number], 1, 3)), vector.new(unpack(wanted[number], 4))
	local started = core.get_us_time()
	core.emerge_area(low, high, function(_, _, remaining)
		if remaining > 0 then return end
		core.log("action", "seconds " .. (core.get_us_time() - started) / 1e6)
		core.after(0, function()
			if keeps then core.delete_area(low:subtract(16), high:add(16)) end
			generate(number + 1)
		end)
	end)
end
core.after(0, generate, 1)
