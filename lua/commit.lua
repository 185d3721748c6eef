-- Accepts a batch whole: its quotes, its source position, and the paths of the symbols that left
-- their zones. Paths that the budget doesn't cover are kept for resume.lua.
--
-- Keys:  mark, tokens, quotes, zones, dirty, dirty_quotes, unfinished, positions, turn, copying,
--        rules, stream, and the sets of each path's slot
-- Args:  caller, generation, the token read, the new token, budget, source, position or '',
--        how long to hold off others until the ticks are copied to bands, in ms, or 'copy';
--        a first slot or '', a list of offsets or '', the quotes from that slot or at those offsets,
--        then (slot, steps, blocks) for each path
-- Reply: ok, 1 if work is left, whose ticks to copy to bands, the new zones of the paths' slots
--        | not_built | stale | busy
-- Twice: the second run finds its own token, does nothing, and leaves out the zones.
--@include call server mark tokens packed journal symbol walk guard
--@guarded

local caller, expected_generation, read_token, new_token = take(4)
local allowance, source, position, hold_ms, first, offsets, quotes = take(7)

if not state then
  return { 'not_built' }
end
if generation ~= expected_generation or current_token() ~= read_token then
  if redis.call('LPOS', keys.tokens, new_token) then
    return { 'ok', redis.call('EXISTS', keys.unfinished), copies or '' }
  end
  return { 'stale' }
end
if not takes_ticks_from(caller) then
  return refusal()
end

local turn = redis.call('GET', keys.turn)
if turn == new_token then
  redis.call('DEL', keys.turn)
elseif turn then
  return { 'busy' }
end

-- Requests may overtake each other, and a band must get ticks in the order that its symbol did.
if hold_ms ~= 'copy' and (copies or '') ~= '' then
  if redis.call('EXISTS', keys.copying) == 1 then
    return { 'busy' }
  elseif hold_ms ~= '0' then
    redis.call('SET', keys.copying, new_token, 'PX', hold_ms)
  end
end

change_token(new_token)
if position ~= '' then
  redis.call('HSET', keys.positions, source, position)
end

local changed, dirty = {}, keys.dirty_quotes
if first ~= '' then
  redis.call('SETRANGE', keys.quotes, first * QUOTE_BYTES, quotes)
  local last = first + #quotes / QUOTE_BYTES - 1
  for page = math.floor(first / PAGE_SLOTS), math.floor(last / PAGE_SLOTS) do
    changed[#changed + 1] = page
  end
  dirty = keys.dirty
end
for offset in string.gmatch(offsets, '%d+') do
  local start = #changed * QUOTE_BYTES
  redis.call('SETRANGE', keys.quotes, offset, string.sub(quotes, start + 1, start + QUOTE_BYTES))
  changed[#changed + 1] = offset
end
for start = 1, #changed, 1000 do -- unpack() takes only so many
  redis.call('SADD', dirty, unpack(changed, start, math.min(start + 999, #changed)))
end

budget = tonumber(allowance)
local work_left, zones = 0, {}
while more() do
  local slot, steps, blocks = take(3)
  if not walk(slot, { steps = steps, blocks = blocks, step = 1 }) then
    work_left = 1
  end
  table.insert(zones, read_records(keys.zones, ZONE_BYTES, slot, 1))
end

if #journal.words > 0 then
  journal.append()
end
return { 'ok', work_left, copies or '', table.concat(zones) }
