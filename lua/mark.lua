-- Reads the partition's mark, as every other script sees it.
--
-- Keys:  mark
-- Args:  none
-- Reply: ok, state, generation, the number of the stream's last entry | not_built
-- Twice: it writes nothing.
--@include call mark

if not state then
  return { 'not_built' }
end
return { 'ok', state, generation, redis.call('HGET', keys.mark, 'entries') }
