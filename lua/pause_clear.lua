-- Empties a paused symbol's sets, so that its alerts can be loaded again after a split.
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
save_zone(open_from_sets(slot))
return { 'ok' }
