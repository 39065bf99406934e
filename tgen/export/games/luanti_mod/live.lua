-- Decides which land comes next: that round and ahead of each player, and any that the engine
-- has generated. A square is a stack of the engine's mapchunks, and is fetched in one request.

local fetch, fill = ...

local SIDE, OFFSET, BLOCK = 80, -32, 16
local EDGE = 386 -- the last mapchunk in each direction that the engine generates
-- In nodes. Fetching costs this server little, and a player may set off any way.
local RANGE, FETCH_RANGE = 112, 192
local LEAD_SECONDS, FETCH_LEAD_SECONDS, FASTEST = 3, 10, 40
local PLAN_SECONDS, KEEP_SECONDS, LONGEST_WORK_SECONDS = 0.25, 30, 0.06
local MOST_FETCHED, MOST_EMERGING = 64, 4

local storage = minetest.get_mod_storage()
local squares, queue, emerging = {}, {}, 0
local tracks = {} -- each player's last position, by name
local clock, planned = 0, -math.huge

local function chunk_of(node)
	return math.floor((node + 0.5 - OFFSET) / SIDE)
end

-- Its tables are by a mapchunk's height. `generated` has those that are known to wait, `slices`
-- how far those that are in the map have been filled, and `done` those that need no more.
local function square_at(i, k)
	local name = i .. " " .. k
	squares[name] = squares[name] or {
		name = name, x = i * SIDE + OFFSET, z = k * SIDE + OFFSET, side = SIDE,
		generated = {}, slices = {}, emerging = {}, done = {}, needed = clock,
	}
	return squares[name]
end

local function mark_generated(square, j, is_waiting)
	if square.generated[j] ~= is_waiting then
		square.generated[j] = is_waiting
		storage:set_string(square.name .. " " .. j, is_waiting and "waiting" or "")
	end
end

-- The list only saves a wait. Were it lost, the land would still fill in as a player came near.
for name in pairs(storage:to_table().fields) do
	local i, k, j = name:match("^(%S+) (%S+) (%S+)$")
	square_at(tonumber(i), tonumber(k)).generated[tonumber(j)] = true
end

-- The engine writes back a rim of map blocks too, as they were when it began, which may undo a
-- fill. So each block is looked at, and not only the new ones.
minetest.register_on_generated(function(low, high)
	local at = vector.new()
	for x = low.x - BLOCK, high.x + 1, BLOCK do
		for z = low.z - BLOCK, high.z + 1, BLOCK do
			for y = low.y - BLOCK, high.y + 1, BLOCK do
				at.x, at.y, at.z = x, y, z
				if minetest.get_node(at).name == "tgen:waiting" then
					local square, j = square_at(chunk_of(x), chunk_of(z)), chunk_of(y)
					if square.done[j] or square.slices[j] then
						square.slices[j] = math.min(square.slices[j] or SIDE, (z - square.z) / BLOCK)
					end
					square.done[j] = nil
					mark_generated(square, j, true)
				end
			end
		end
	end
end)

-- Calls `visit` with each mapchunk within range of a position.
local function around(position, range, visit)
	local function span(node)
		return math.max(chunk_of(node - range), -EDGE), math.min(chunk_of(node + range), EDGE)
	end
	local function gap(node, chunk)
		return math.max(math.abs(chunk * SIDE + OFFSET + SIDE / 2 - node) - SIDE / 2, 0)
	end
	local i0, i1 = span(position.x)
	local j0, j1 = span(position.y)
	local k0, k1 = span(position.z)
	for i = i0, i1 do
		for k = k0, k1 do
			local square = square_at(i, k)
			square.needed = clock
			for j = j0, j1 do
				local far = gap(position.x, i) ^ 2 + gap(position.y, j) ^ 2 + gap(position.z, k) ^ 2
				if far <= range ^ 2 and not square.done[j] then
					visit(square, j)
				end
			end
		end
	end
end

-- Each player's position and velocity. The engine's own velocity is zero in a boat or a cart.
local function follow_players(seconds)
	local before = tracks
	tracks = {}
	for _, player in ipairs(minetest.get_connected_players()) do
		local name, position = player:get_player_name(), player:get_pos()
		local last = before[name] and before[name].position or position
		local way = vector.subtract(position, last)
		local velocity = vector.divide(way, math.max(seconds, vector.length(way) / FASTEST))
		tracks[name] = {position = position, velocity = velocity}
	end
end

local function distance_to_players(square)
	local least = math.huge
	for _, track in pairs(tracks) do
		local soon = vector.add(track.position, track.velocity) -- what is ahead matters more
		local x, z = soon.x - square.x - SIDE / 2, soon.z - square.z - SIDE / 2
		least = math.min(least, math.hypot(x, z))
	end
	return least
end

-- `queue` gets the squares that have work, nearest first, with their mapchunks from the lowest up.
-- From the top down, each would have to take the sunlight out of all those below it.
local function plan()
	local wanted = {}
	local function prefetch(square)
		wanted[square] = wanted[square] or {}
	end
	local function want(square, j)
		prefetch(square)
		wanted[square][j] = true
	end
	for _, track in pairs(tracks) do
		local function after(seconds)
			return vector.add(track.position, vector.multiply(track.velocity, seconds))
		end
		around(track.position, RANGE, want)
		around(track.position, FETCH_RANGE, prefetch)
		around(after(LEAD_SECONDS), RANGE, want)
		around(after(FETCH_LEAD_SECONDS), RANGE, prefetch)
	end
	for name, square in pairs(squares) do
		for j in pairs(square.generated) do
			want(square, j)
		end
		if not wanted[square] then
			square.land = nil
			if clock > square.needed + KEEP_SECONDS then
				squares[name] = nil
			end
		end
	end

	queue = {}
	for square, heights in pairs(wanted) do
		square.heights, square.distance, square.needed = {}, distance_to_players(square), clock
		for j in pairs(heights) do
			table.insert(square.heights, j)
		end
		table.sort(square.heights)
		table.insert(queue, square)
	end
	table.sort(queue, function(a, b) return a.distance < b.distance end)
end

local function corners(square, j)
	local low = vector.new(square.x, j * SIDE + OFFSET, square.z)
	return low, vector.add(low, SIDE - 1)
end

-- Has the engine load or generate a mapchunk, on its own threads.
local function emerge(square, j)
	local low, high = corners(square, j)
	local is_whole = true
	square.emerging[j], emerging = true, emerging + 1
	minetest.emerge_area(low, high, function(_, action, left)
		is_whole = is_whole and action ~= minetest.EMERGE_CANCELLED and action ~= minetest.EMERGE_ERRORED
		if left == 0 then
			square.emerging[j], emerging = nil, emerging - 1
			if is_whole and not square.done[j] then
				square.slices[j] = square.slices[j] or 0
			end
		end
	end)
end

local function request()
	local with_land = 0
	for _, square in ipairs(queue) do
		if square.land then
			with_land = with_land + (#square.heights > 0 and 1 or 0)
			for _, j in ipairs(square.heights) do
				local is_in_hand = square.slices[j] or square.done[j] or square.emerging[j]
				if not is_in_hand and emerging < MOST_EMERGING then
					emerge(square, j)
				end
			end
		elseif with_land < MOST_FETCHED then
			fetch.request(square)
		end
	end
end

-- Fills a mapchunk a wall of map blocks at a time. False if time ran out.
local function work_on(square, j, deadline)
	while square.slices[j] do
		local low, high = corners(square, j)
		low.z = low.z + square.slices[j] * BLOCK
		high.z = low.z + BLOCK - 1
		fill(square, low, high)
		square.slices[j] = square.slices[j] + 1
		if square.slices[j] * BLOCK == SIDE then
			square.slices[j], square.done[j] = nil, true
			mark_generated(square, j, nil)
		end
		if minetest.get_us_time() > deadline then
			return false
		end
	end
	return true
end

minetest.register_globalstep(function(seconds)
	local deadline = minetest.get_us_time() + 1e6 * math.min(seconds * 2 / 3, LONGEST_WORK_SECONDS)
	clock = clock + seconds
	if clock >= planned + PLAN_SECONDS then
		follow_players(math.min(clock - planned, KEEP_SECONDS))
		plan()
		planned = clock
	end
	request()
	for _, square in ipairs(queue) do
		for _, j in ipairs(square.land and square.heights or {}) do
			if not work_on(square, j, deadline) then
				return
			elseif not square.done[j] then
				break
			end
		end
	end
end)
