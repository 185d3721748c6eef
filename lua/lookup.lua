-- Finds the slots of symbols, and says which generation the answer belongs to.
--
-- Keys:  mark, names
-- Args:  up to 1,000 symbols
-- Reply: ok, generation, then a slot or nil for each symbol | not_built
-- Twice: harmless.
--@include call server mark

if not state or state == 'closed' then
  return { 'not_built' }
end
return { 'ok', generation, unpack(redis.call('HMGET', keys.names, unpack(ARGV))) }
