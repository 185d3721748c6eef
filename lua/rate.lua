-- Counts a request against its caller's rate. A request that is refused costs the caller nothing.
--
-- Keys:  the time at which the caller's whole burst is free again
-- Args:  now; what one request uses up; what a whole burst does. All are in microseconds
-- Reply: 0, or the microseconds until a request would be let in
-- Twice: the request is counted twice.

local now, cost, burst = tonumber(ARGV[1]), tonumber(ARGV[2]), tonumber(ARGV[3])
local used = math.max(0, tonumber(redis.call('GET', KEYS[1]) or 0) - now)
if used + cost > burst then
  return used + cost - burst
end

local function whole(number) -- Lua's own conversion keeps only 14 digits
  return string.format('%.0f', number)
end

redis.call('SET', KEYS[1], whole(now + used + cost), 'PX', whole(burst / 1000))
return 0
