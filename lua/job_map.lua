-- Reads pages of the job index's map, which has a bit set for each shelf that may have entries.
--
-- Keys:  mark, map
-- Args:  the bytes in a page, then the numbers of the pages
-- Reply: ok, the generation, each page (short or empty where the map ends) | not_built
-- Twice: it writes nothing.
--@include call mark

if state ~= 'open' then
  return { 'not_built' }
end

local size, reply = take(), { 'ok', generation }
while more() do
  local first = take() * size
  table.insert(reply, redis.call('GETRANGE', keys.map, exact(first), exact(first + size - 1)))
end
return reply
