-- The partition's mark. `state` is false in a Redis that has lost it.
local generation, state, built_on, builder =
  unpack(redis.call('HMGET', keys.mark, 'generation', 'state', 'server', 'builder'))

-- A Redis that was restarted or failed over may hold an older copy that looks whole, so a mark
-- counts only in the server process that made it. The embedded Redis has no INFO, and no copies.
local about_server = redis.pcall('INFO', 'server')
local server = type(about_server) == 'string' and string.match(about_server, 'run_id:(%x+)') or ''
if server ~= built_on then
  state = false
end

-- Until a rebuild has caught up with the present, only its `builder` may write. Others call as ''.
local function takes_ticks_from(caller)
  if caller == '' then
    return state == 'open'
  end
  return state == 'loading' and builder == caller
end

local function takes_edits_from(caller)
  return takes_ticks_from(caller) or (state == 'loading' and not builder)
end
