-- Takes what has been added to each total since the last call.
--
-- Keys:  totals, published
-- Args:  none
-- Reply: names and amounts in turn
-- Twice: the second run finds nothing new, so a lost reply loses one minute's counts.
--@include call

local news = redis.call('HGETALL', keys.totals)
for place = 1, #news, 2 do
  local name, total = news[place], news[place + 1]
  news[place + 1] = total - (redis.call('HGET', keys.published, name) or 0)
  redis.call('HSET', keys.published, name, total)
end
return news
