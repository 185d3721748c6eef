-- The partition's version, for compare-and-set. It is a random id, and changes with the quotes and
-- whenever a zone narrows. The newest is the head of a short list. The older ones let a commit
-- whose reply was lost recognise its own work, even after later writes.
local OLDEST_VERSION = '255' -- as a place in the list. Redis would be slow to spell a number.

local function current_version()
  return redis.call('LINDEX', keys.versions, '0') or ''
end

local function has_had_version(version)
  return redis.call('LPOS', keys.versions, version)
end

local function set_version(version)
  redis.call('LPUSH', keys.versions, version)
  redis.call('LTRIM', keys.versions, '0', OLDEST_VERSION)
end
