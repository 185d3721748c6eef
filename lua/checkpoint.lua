-- Appends a checkpoint to the stream: the quotes that changed since the last one, and the source
-- positions. Once SQL has that entry it has everything that was accepted before it. If no quote has
-- changed, nothing is appended.
--
-- Keys:  mark, quotes, dirty, dirty_quotes, unfinished, positions, stream
-- Args:  none
-- Reply: ok, generation, the number of the stream's last entry | not_built | unfinished | damaged
-- Twice: the second run finds nothing new, and answers with the same number.
--@include call server mark packed dirty journal guard
--@guarded

-- During a stream replay, some quotes are ahead of the positions.
if not state or builder then
  return { 'not_built' }
end
-- The quotes are ahead of the alerts until every path has been followed.
if redis.call('EXISTS', keys.unfinished) == 1 then
  return { 'unfinished' }
end

if not dirty.drain(journal) then
  return { 'ok', generation, redis.call('HGET', keys.mark, 'entries') }
end

local positions = table.concat(redis.call('HGETALL', keys.positions), '\n')
return { 'ok', generation, journal.append('positions', positions) }
