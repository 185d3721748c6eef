-- What checkpoint.lua does, for a closed partition of layout 2. That layout notes changed quotes in
-- two sets: `dirty` has pages of 32 slots, and `dirty_quotes` the offsets of single quotes.
--
-- Sending every quote would be wrong. If a split's process died while the partition was paused,
-- SQL has the divided quote, and Redis still has the one from before.
--
-- Keys:  mark, quotes, dirty, dirty_quotes, positions, stream
-- Args:  none
-- Reply: ok, generation, the number of the stream's last entry | not_built | damaged
-- Twice: the second run finds nothing new, and answers with the same number.
--@include call server mark packed journal guard
--@guarded

-- During a stream replay, some quotes are ahead of the positions.
if not state or builder then
  return { 'not_built' }
end
if redis.call('EXISTS', keys.dirty, keys.dirty_quotes) == 0 then
  return { 'ok', generation, redis.call('HGET', keys.mark, 'entries') }
end

local function note(first, count)
  journal.note_quotes(first, read_records(keys.quotes, QUOTE_BYTES, first, count))
end
for _, page in ipairs(redis.call('SMEMBERS', keys.dirty)) do
  note(page * 32, 32)
end
for _, offset in ipairs(redis.call('SMEMBERS', keys.dirty_quotes)) do
  note(math.floor(offset / QUOTE_BYTES), 1)
end
redis.call('UNLINK', keys.dirty, keys.dirty_quotes)

local positions = table.concat(redis.call('HGETALL', keys.positions), '\n')
return { 'ok', generation, journal.append('positions', positions) }
