-- Says how much of the stream waits to be recorded.
--
-- Keys:  stream
-- Args:  none
-- Reply: ok, the number of entries, the age of the oldest in ms by Redis's clock
-- Twice: it writes nothing.
--@include call journal

local oldest = redis.call('XRANGE', keys.stream, '-', '+', 'COUNT', 1)[1]
if not oldest then
  return { 'ok', 0, 0 }
end
local fields = oldest[2]
for place = 1, #fields, 2 do
  if fields[place] == 'at' then
    return { 'ok', redis.call('XLEN', keys.stream), journal.now_ms() - fields[place + 1] }
  end
end
