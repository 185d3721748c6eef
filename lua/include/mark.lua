-- The partition's mark. Both values are false in a Redis that has lost it.
local generation, state = unpack(redis.call('HMGET', keys.mark, 'generation', 'state'))
