-- The token changes with the quotes, and whenever a zone narrows. The newest is the head of a
-- short list; the others let a commit recognise its own rerun after later writes.
local TOKENS_KEPT = 256

local function current_token()
  return redis.call('LINDEX', keys.tokens, 0) or ''
end

local function change_token(token)
  redis.call('LPUSH', keys.tokens, token)
  redis.call('LTRIM', keys.tokens, 0, TOKENS_KEPT - 1)
end
