-- Lets everybody's edits in, and checkpoints out, once the rebuild has replayed what it must.
--
-- Keys:  mark, lease
-- Args:  holder, lease in ms, the symbols whose ticks are to be copied to bands
-- Reply: ok | busy
-- Twice: harmless.
--@include call server mark lease

if not renew_lease(take(2)) or state ~= 'loading' then
  return { 'busy' }
end
redis.call('HSET', keys.mark, 'copies', take())
redis.call('HDEL', keys.mark, 'builder')
return { 'ok' }
