-- Books a provider's next free turn. Turns are evenly spaced, by Redis's clock, over all senders.
--
-- Keys:  the time of the next free turn
-- Args:  microseconds between turns
-- Reply: microseconds until the caller's turn
-- Twice: a turn goes unused.

local time = redis.call('TIME')
local now = time[1] * 1e6 + time[2]
local turn = math.max(now, tonumber(redis.call('GET', KEYS[1]) or 0))
local after = turn + tonumber(ARGV[1])

local function whole(number) -- Lua's own conversion keeps only 14 digits
  return string.format('%.0f', number)
end

redis.call('SET', KEYS[1], whole(after), 'PX', whole((after - now) / 1000 + 1000))
return turn - now
