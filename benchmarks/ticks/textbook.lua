-- One symbol's window: fires what its lowest and highest price reach, and keeps its last price.
--
-- Keys: above, below, last prices, stream
-- Args: symbol, low, high, last
local function fire(key, from, to)
  local alerts = redis.call('ZRANGEBYSCORE', key, from, to)
  if #alerts > 0 then
    redis.call('ZREMRANGEBYSCORE', key, from, to)
    redis.call('XADD', KEYS[4], '*', 'alerts', table.concat(alerts, ' '))
  end
end

fire(KEYS[1], '-inf', ARGV[3])
fire(KEYS[2], ARGV[2], '+inf')
redis.call('HSET', KEYS[3], ARGV[1], ARGV[4])
