-- Deletes keys of the old generation.
--
-- Keys:  lease, and the keys to delete
-- Args:  holder, lease in ms
-- Reply: ok | busy
-- Twice: harmless.
--@include call server lease

if not renew_lease(take(2)) then
  return { 'busy' }
end

local doomed = {}
for name, key in pairs(keys) do
  if name ~= 'lease' then
    table.insert(doomed, key)
  end
end
redis.call('UNLINK', unpack(doomed))
return { 'ok' }
