-- Lets everybody's edits in, and checkpoints out, once the rebuild has replayed what it must.
--
-- Keys:  mark, lease
-- Args:  holder, lease in ms
-- Reply: ok | busy
-- Twice: harmless.
--@include call server mark lease

if not renew_lease(take(2)) or state ~= 'loading' then
  return { 'busy' }
end
redis.call('HDEL', keys.mark, 'builder')
return { 'ok' }
