-- Reads what a feeder needs to sequence and screen a batch.
--
-- Keys:  mark, tokens, quotes, zones, unfinished, positions, turn
-- Args:  caller, generation, source, a token to take the turn with or '', its length in ms,
--        then (first slot, count) for each span
-- Reply: ok, token, the source's position or '', quotes, zones, the splits to come or '',
--        the slots whose paths are unfinished | not_built | rebuilt | unfinished | busy
-- Twice: harmless.
--@include call server mark tokens packed guard
--@guarded

local caller, expected_generation, source, claim, turn_ms = take(5)

if not takes_ticks_from(caller) then
  return refusal()
end
if generation ~= expected_generation then
  return { 'rebuilt' }
end
-- One symbol's burst keeps no other waiting. But whoever has the turn must be able to commit.
local walking = redis.call('HKEYS', keys.unfinished)
if #walking > 0 and claim ~= '' then
  return { 'unfinished' }
end

-- A feeder that keeps losing the race takes the turn, which holds off all other writers until
-- it commits.
local turn = redis.call('GET', keys.turn)
if turn and turn ~= claim then
  return { 'busy' }
elseif claim ~= '' then
  redis.call('SET', keys.turn, claim, 'PX', turn_ms)
end

local quotes, zones = {}, {}
while more() do
  local first, count = take(2)
  table.insert(quotes, read_records(keys.quotes, QUOTE_BYTES, first, count))
  table.insert(zones, read_records(keys.zones, ZONE_BYTES, first, count))
end

local position = redis.call('HGET', keys.positions, source) or ''
local splits = redis.call('HGET', keys.mark, 'splits') or ''
quotes, zones = table.concat(quotes), table.concat(zones)
return { 'ok', current_token(), position, quotes, zones, splits, table.concat(walking, ' ') }
