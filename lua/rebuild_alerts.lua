-- Restores alerts from SQL, each in the phase it had. If Redis was lost halfway through a tick,
-- the quote moves some of them on, and those changes are appended to the stream like any others.
--
-- Keys:  mark, lease, quotes, zones, rules, stream, and the sets of each alert's slot
-- Args:  holder, lease in ms, a name for this page, and the alerts, grouped by slot. Each is a
--        line of slot, member, phase, end of cooldown or '-', and rule.
-- Reply: ok | busy
-- Twice: the second run finds its page's name in the mark and does nothing.
--@include call server mark lease packed journal symbol place

local holder, lease_ms, page, alerts = take(4)

if not renew_lease(holder, lease_ms) or (state ~= 'loading' and state ~= 'paused') then
  return { 'busy' }
end
if redis.call('HGET', keys.mark, 'page') == page then
  return { 'ok' }
end
redis.call('HSET', keys.mark, 'page', page)

local symbol

for slot, member, phase, cooldown_ends, rule in alerts:gmatch('(%d+) (%S+) (%a+) (%S+) (%C+)') do
  if not symbol or symbol.slot ~= slot then
    if symbol then
      save_zone(symbol)
    end
    symbol = open_quoted(slot)
  end
  local settled = place(symbol, member, rule, phase, cooldown_ends)
  if settled ~= phase and settled ~= 'fired' then
    journal.note(settled, member)
  end
end

if symbol then
  save_zone(symbol)
end
if #journal.words > 0 then
  journal.append()
end
return { 'ok' }
