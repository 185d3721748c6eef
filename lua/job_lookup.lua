-- Reads shelves of the job index.
--
-- Keys:  mark, shelves
-- Args:  the generation whose map was read; the shelves' names, packed, and few enough for `unpack`
-- Reply: ok, the entries of each or nil | not_built
-- Twice: it writes nothing.
--@include call server mark

local NAME_BYTES = 8

if state ~= 'open' or generation ~= take() then
  return { 'not_built' }
end

local packed, names, sub = take(), {}, string.sub
for number = 1, #packed / NAME_BYTES do
  names[number] = sub(packed, (number - 1) * NAME_BYTES + 1, number * NAME_BYTES)
end

return { 'ok', redis.call('HMGET', keys.shelves, unpack(names)) }
