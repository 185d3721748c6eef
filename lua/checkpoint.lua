-- Appends the source positions, and the quotes that changed since the last checkpoint, to the
-- stream. Once SQL has that entry it has everything that was accepted before it.
--
-- Keys:  mark, quotes, dirty, dirty_quotes, unfinished, positions, stream
-- Args:  none
-- Reply: ok, generation, the number of the stream's last entry | not_built | unfinished
-- Twice: the second run finds nothing new, and answers with the same number.
--@include call server mark packed journal guard
--@guarded

-- In mid-replay, some quotes are ahead of the positions.
if not state or builder then
  return { 'not_built' }
end
-- The quotes are ahead of the alerts until every path has been followed.
if redis.call('EXISTS', keys.unfinished) == 1 then
  return { 'unfinished' }
end

local pages, offsets = redis.call('SMEMBERS', keys.dirty), redis.call('SMEMBERS', keys.dirty_quotes)
if #pages + #offsets == 0 then
  return { 'ok', generation, redis.call('HGET', keys.mark, 'entries') }
end

local is_dirty = {}
for _, page in ipairs(pages) do
  is_dirty[tonumber(page)] = true
end
for page in pairs(is_dirty) do
  if not is_dirty[page - 1] then -- it starts a run of them
    local count = 1
    while is_dirty[page + count] do
      count = count + 1
    end
    local first = page * PAGE_SLOTS
    journal.note_quotes(first, read_records(keys.quotes, QUOTE_BYTES, first, count * PAGE_SLOTS))
  end
end
for _, offset in ipairs(offsets) do
  local slot = offset / QUOTE_BYTES
  if not is_dirty[math.floor(slot / PAGE_SLOTS)] then
    journal.note_quotes(slot, redis.call('GETRANGE', keys.quotes, offset, offset + QUOTE_BYTES - 1))
  end
end
redis.call('UNLINK', keys.dirty, keys.dirty_quotes)

local positions = table.concat(redis.call('HGETALL', keys.positions), '\n')
return { 'ok', generation, journal.append('positions', positions) }
