-- The partition's mark. `state` is false in a Redis that has lost it.
local generation, state, built_on, builder, copies =
  unpack(redis.call('HMGET', keys.mark, 'generation', 'state', 'server', 'builder', 'copies'))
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

-- Why it doesn't. A pause is short, and worth waiting for.
local function refusal()
  return { state == 'paused' and 'busy' or 'not_built' }
end
