-- Appends the source positions, and the quotes that changed since the last checkpoint, to the
-- stream. Once SQL has that entry it has everything that was accepted before it.
--
-- Keys:  mark, quotes, dirty, unfinished, positions, stream
-- Args:  none
-- Reply: ok, generation, the number of the stream's last entry | not_built | unfinished
-- Twice: the second run finds nothing new, and answers with the same number.
--@include call mark packed journal

if not state then
  return { 'not_built' }
end
-- The quotes are ahead of the alerts until every path has been followed.
if redis.call('EXISTS', keys.unfinished) == 1 then
  return { 'unfinished' }
end

local pages = redis.call('SMEMBERS', keys.dirty)
if #pages == 0 then
  return { 'ok', generation, redis.call('HGET', keys.mark, 'entries') }
end

for _, page in ipairs(pages) do
  local first = page * PAGE_SLOTS
  journal.note_quotes(first, read_records(keys.quotes, QUOTE_BYTES, first, PAGE_SLOTS))
end
redis.call('DEL', keys.dirty)

local positions = table.concat(redis.call('HGETALL', keys.positions), '\n')
return { 'ok', generation, journal.append('positions', positions) }
