-- Empties a symbol's sets, for its alerts to be loaded again at other levels.
--
-- Keys:  mark, lease, zones, and the slot's sets
-- Args:  holder, lease in ms, slot
-- Reply: ok | busy
-- Twice: harmless.
--@include call server mark lease packed journal symbol

local holder, lease_ms, slot = take(3)

if not (state == 'paused' and renew_lease(holder, lease_ms)) then
  return { 'busy' }
end
for set in pairs(EMPTY) do
  redis.call('UNLINK', set_key(slot, set))
end
save_zone(open_symbol(slot))
return { 'ok' }
