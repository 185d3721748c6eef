-- The partition's mark. `state` is false in a Redis that has lost it.
local generation, state, built_on =
  unpack(redis.call('HMGET', keys.mark, 'generation', 'state', 'server'))

-- A Redis that was restarted or failed over may hold an older copy that looks whole, so a mark
-- counts only in the server process that made it. The embedded Redis has no INFO, and no copies.
local about_server = redis.pcall('INFO', 'server')
local server = type(about_server) == 'string' and string.match(about_server, 'run_id:(%x+)') or ''
if server ~= built_on then
  state = false
end
