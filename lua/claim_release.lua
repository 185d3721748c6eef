-- Deletes each claim that still holds what its sender left in it.
--
-- Keys:  a claim for each delivery
-- Args:  for each key, that value
-- Twice: the second run finds nothing, or another's claim.

for place, key in ipairs(KEYS) do
  if redis.call('GET', key) == ARGV[place] then
    redis.call('DEL', key)
  end
end
