-- Says which of the given alerts are not in the index as SQL has them.
--
-- Keys:  mark, zones, rules, and the sets of each alert's slot
-- Args:  the alerts' entries, as include/entries.lua reads them
-- Reply: ok, generation, the number of the stream's last entry, then the members that differ
--        | not_built | damaged
-- Twice: it writes nothing.
--@include call server mark packed entries journal symbol guard
--@guarded

if state ~= 'open' then
  return { 'not_built' }
end

-- The scores that an alert should have, by set.
local function scores_for(member, phase, cooldown_ends, rule)
  local kind = kind_of(member)
  if phase == 'cooling' then
    return { cooling = tonumber(cooldown_ends), [kind.behind] = tonumber(rule:match('%S+$')) }
  end
  local set = phase == 'ready' and kind.ahead or kind.behind
  return { [set] = score_in(set, kind, tonumber(rule:match('%S+'))) }
end

-- A tick can reach only those entries that lie outside the stored zone.
local function is_outside_zone(zone, set, score)
  if set == 'falling' then
    return score <= read_double(zone, 0)
  end
  return zone ~= BLANK_EDGES and score >= read_double(zone, set == 'rising' and 8 or 16)
end

local function is_in_place(slot, member, scores)
  local zone = read_edges(slot)
  for set in pairs(EMPTY) do
    local score = tonumber(redis.call('ZSCORE', set_key(slot, set), member) or nil)
    if score ~= scores[set] or (score and not is_outside_zone(zone, set, score)) then
      return false
    end
  end
  return true
end

local reply = { 'ok', generation, redis.call('HGET', keys.mark, 'entries') }
for slot, member, _, phase, ends, rule in each_entry(take()) do
  local has_rule = not kind_of(member).recurring or redis.call('HGET', keys.rules, member) == rule
  if not (has_rule and is_in_place(slot, member, scores_for(member, phase, ends, rule))) then
    table.insert(reply, member)
  end
end
return reply
