-- Claims deliveries for one sender, each until it expires.
--
-- Keys:  a claim for each delivery
-- Args:  the sender's token, milliseconds
-- Reply: for each key, won | taken | sent
-- Twice: the second run finds its own token, and gives the same reply.

local token, lifetime = ARGV[1], ARGV[2]

local standings, met = {}, {}
for place, key in ipairs(KEYS) do
  local holder = redis.call('SET', key, token, 'NX', 'PX', lifetime) and token
    or redis.call('GET', key)
  if holder == 'sent' then
    standings[place] = 'sent'
  else
    -- Two tasks of one process may ask for one delivery in the same call.
    standings[place] = holder == token and not met[key] and 'won' or 'taken'
  end
  met[key] = true
end
return standings
