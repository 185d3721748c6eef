-- Sets a quote and some positions in a paused partition: for a band that starts or lags, after a
-- split, or to clear a `seq`.
--
-- Keys:  mark, lease, quotes, dirty, dirty_quotes, positions
-- Args:  holder, lease in ms, slot, quote, then (source, position) for each source
-- Reply: ok | busy
-- Twice: harmless.
--@include call server mark lease packed dirty

local holder, lease_ms, slot, quote = take(4)

if not (state == 'paused' and renew_lease(holder, lease_ms)) then
  return { 'busy' }
end
redis.call('SETRANGE', keys.quotes, slot * QUOTE_BYTES, quote)
dirty.log(slot .. ' 1 ', quote)
while more() do
  redis.call('HSET', keys.positions, take(2))
end
return { 'ok' }
