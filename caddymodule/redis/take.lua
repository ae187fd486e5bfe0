-- Counts one use against every limit, or returns the milliseconds to wait.
-- KEYS[i] is a hash of the uses within one window: slot -> "last uses".
-- ARGV is the number of slots, then each limit's count and window.
-- The server's clock is used, so replicas need not agree on the time.
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local wait = 0
for i, key in ipairs(KEYS) do
	local count, window = tonumber(ARGV[2 * i]), tonumber(ARGV[2 * i + 1])
	local fields, live, total = redis.call('HGETALL', key), {}, 0
	for j = 1, #fields, 2 do
		local last, uses = string.match(fields[j + 1], '(%d+) (%d+)')
		local left = last + window + 1 - now -- last was rounded down
		if left > 0 then
			live[#live + 1] = {left = left, uses = tonumber(uses)}
			total = total + uses
		else
			redis.call('HDEL', key, fields[j])
		end
	end
	if total >= count then
		table.sort(live, function(a, b) return a.left < b.left end)
		for _, slot in ipairs(live) do
			if total < count then break end
			total, wait = total - slot.uses, math.max(wait, slot.left)
		end
	end
end
if wait > 0 then return wait end

local counted = {} -- limits with the same window share a key
for i, key in ipairs(KEYS) do
	if not counted[key] then
		counted[key] = true
		local window = tonumber(ARGV[2 * i + 1])
		local slot = string.format('%d', math.floor(now * ARGV[1] / window))
		local uses = string.match(redis.call('HGET', key, slot) or '0', '%d+$')
		redis.call('HSET', key, slot, string.format('%d %d', now, uses + 1))
		redis.call('PEXPIRE', key, window + 1)
	end
end
return 0
