-- Restores quotes from SQL. Those that are ahead of the last checkpoint are marked for the next.
--
-- Keys:  lease, quotes, dirty, dirty_quotes
-- Args:  holder, lease in ms, first slot, quotes, then the slots whose quotes are ahead of the
--        last checkpoint
-- Reply: ok | busy
-- Twice: harmless.
--@include call server lease packed dirty

local holder, lease_ms, first, quotes = take(4)

if not renew_lease(holder, lease_ms) then
  return { 'busy' }
end
redis.call('SETRANGE', keys.quotes, first * QUOTE_BYTES, quotes)
while more() do
  local slot = take()
  local start = (slot - first) * QUOTE_BYTES
  dirty.log(slot .. ' 1 ', string.sub(quotes, start + 1, start + QUOTE_BYTES))
end
return { 'ok' }
