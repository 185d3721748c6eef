-- Takes or renews the rebuild lease, and closes the partition to ticks and edits. What it holds
-- can still be finished, checkpointed and recorded.
--
-- Keys:  mark, lease, zones
-- Args:  holder, lease in ms
-- Reply: ok, the number of slots that may have sets | busy
-- Twice: harmless.
--@include call mark lease packed

local holder, lease_ms = take(2)

redis.call('SET', keys.lease, holder, 'NX', 'PX', lease_ms)
if not renew_lease(holder, lease_ms) then
  return { 'busy' }
end
if state then
  redis.call('HSET', keys.mark, 'state', 'closed')
end
return { 'ok', redis.call('STRLEN', keys.zones) / ZONE_BYTES }
