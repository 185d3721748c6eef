-- Lets everybody's edits in, and checkpoints out, once the rebuild has replayed what it must.
--
-- Keys:  mark, lease
-- Args:  holder, lease in ms, the symbols whose ticks are to be copied to bands, the splits to come
-- Reply: ok | busy
-- Twice: harmless.
--@include call server mark lease

if not renew_lease(take(2)) or state ~= 'loading' then
  return { 'busy' }
end
local copies, splits = take(2)
redis.call('HSET', keys.mark, 'copies', copies, 'splits', splits)
redis.call('HDEL', keys.mark, 'builder')
return { 'ok' }
