-- Asks tgen for squares of land, and tells the players when it cannot have them.

local world, http = ...

local AT_ONCE = 4
local TIMEOUT_SECONDS, PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 180, 2, 60
local VERSION = 1

local fetch = {}
local server = world.url:match("^%s*(.-)[/%s]*$") -- which a user may have edited
local under_way, paused_until, is_down = 0, 0, false
local trouble -- what the players were last told

local function now()
	return minetest.get_us_time() / 1e6
end

local function tell(level, text)
	minetest.log(level, "[tgen] " .. text)
	minetest.chat_send_all("[tgen] " .. text)
end

local function report(text)
	if text ~= trouble then
		trouble = text
		tell("warning", text)
	end
end

minetest.register_on_joinplayer(function(player)
	if trouble then
		minetest.chat_send_player(player:get_player_name(), "[tgen] " .. trouble)
	end
end)

if not http then
	minetest.after(0, report, "No land can come, since this mod may not use HTTP. " ..
		"Put secure.http_mods = tgen in minetest.conf, and start again.")
end

local function json_in(text)
	local value = text and text:sub(1, 1) == "{" and minetest.parse_json(text)
	return type(value) == "table" and value or {}
end

-- The land; or else nil, the reason, and whether any other square would fail too.
local function read(answer, side)
	if not answer.succeeded or answer.code ~= 200 then
		local detail = answer.succeeded and json_in(answer.data).detail
		if type(detail) == "string" then
			return nil, "Land waits, since the server answers: " .. detail, answer.code < 500
		end
		return nil, "The server does not answer. Land waits, and fills in once it does.", true
	end
	local data = answer.data
	local line = data:match("^[^\n]*")
	local head = json_in(line)
	if head.version ~= VERSION or head.side ~= side or #data ~= #line + 1 + head.bytes then
		return nil, "Land waits, since the server's answer is not one that this mod reads.", true
	end
	if head.stamp ~= world.stamp then
		return nil, "The server's world has changed since this one was made, so none of its " ..
			"land is used. Serve the old world again, or export a new one.", true
	end
	local land = {data = data, start = #line + 2, side = side, top = head.top, ids = {}, param2 = {}}
	for number, name in ipairs(head.nodes) do
		if not minetest.registered_nodes[name] then
			return nil, "Land waits, since it needs the node " .. name .. ". Enable its mod."
		end
		land.ids[number - 1] = minetest.get_content_id(name)
		-- Minetest Game takes leaves with a param2 of 1 as placed by a player, and lets them be.
		if name:find("leaves") or name:find("needles") then
			land.param2[number - 1] = 1
		end
	end
	return land
end

-- Sets `square.land` some time later, unless that must wait. `square` has x, z and side in nodes.
function fetch.request(square)
	local is_waiting = now() < math.max(paused_until, square.paused_until or 0)
	if not http or square.is_asked or is_waiting or under_way >= (is_down and 1 or AT_ONCE) then
		return
	end
	-- The origin is the block at node (0, 0), and the server counts from the north-west.
	local x, y = world.origin[1] + square.x, world.origin[2] - (square.z + square.side - 1)
	local url = ("%s/v1/luanti/%.0f/%.0f?side=%d&%s"):format(server, x, y, square.side, world.query)
	square.is_asked, under_way = true, under_way + 1
	http.fetch({url = url, timeout = TIMEOUT_SECONDS}, function(answer)
		square.is_asked, under_way = false, under_way - 1
		local land, reason, is_general = read(answer, square.side)
		square.land = land
		if land and trouble and (is_down or square.pause) then
			trouble = nil
			tell("action", "Land is coming again.")
		end
		is_down = is_general or false
		if is_general then
			paused_until = now() + PAUSE_SECONDS
		end
		if land then
			square.pause = nil
		else
			-- Also after a general failure, so that a square which times out holds up no other.
			local longest = is_general and 2 * PAUSE_SECONDS or LONGEST_PAUSE_SECONDS
			square.pause = math.min(2 * (square.pause or 1), longest)
			square.paused_until = now() + square.pause
			report(reason)
		end
	end)
end

return fetch
