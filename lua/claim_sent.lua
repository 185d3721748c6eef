-- Notes that providers have taken these messages, in case their sender dies before SQL knows.
--
-- Keys:  a claim for each delivery
-- Args:  milliseconds to remember it
-- Twice: the same.

for _, key in ipairs(KEYS) do
  redis.call('SET', key, 'sent', 'PX', ARGV[1])
end
