-- Renews the rebuild lease if `holder` still has it. A rebuilder that stalled past its lease must
-- not touch what its successor has built, so every step of a rebuild starts here.
local function renew_lease(holder, lease_ms)
  if redis.call('GET', keys.lease) ~= holder then
    return false
  end
  redis.call('PEXPIRE', keys.lease, lease_ms)
  return true
end
