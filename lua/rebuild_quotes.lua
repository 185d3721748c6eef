-- Restores quotes from SQL.
--
-- Keys:  lease, quotes, dirty
-- Args:  holder, lease in ms, first slot, quotes, then the slots whose quotes are ahead of the
--        last checkpoint
-- Reply: ok | busy
-- Twice: harmless.
--@include call server lease packed

local holder, lease_ms, first, quotes = take(4)

if not renew_lease(holder, lease_ms) then
  return { 'busy' }
end
redis.call('SETRANGE', keys.quotes, first * QUOTE_BYTES, quotes)
while more() do
  redis.call('SADD', keys.dirty, math.floor(take() / PAGE_SLOTS))
end
return { 'ok' }
