-- Gives each claim that its sender still holds a new lifetime.
--
-- Keys:  a claim for each delivery
-- Args:  milliseconds, then for each key the sender's token
-- Twice: the same.

for place, key in ipairs(KEYS) do
  if redis.call('GET', key) == ARGV[place + 1] then
    redis.call('PEXPIRE', key, ARGV[1])
  end
end
