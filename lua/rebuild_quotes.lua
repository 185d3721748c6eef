-- Restores quotes from SQL.
--
-- Keys:  lease, quotes
-- Args:  holder, lease in ms, first slot, quotes
-- Reply: ok | busy
-- Twice: harmless.
--@include call lease packed

local holder, lease_ms, first, quotes = take(4)

if not renew_lease(holder, lease_ms) then
  return { 'busy' }
end
redis.call('SETRANGE', keys.quotes, first * QUOTE_BYTES, quotes)
return { 'ok' }
