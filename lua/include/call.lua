-- How a script gets at its keys and arguments.

-- Keys go by the name after their hash tag (keys.quotes, keys['rising:17']), in any order.
local keys = {}
for _, key in ipairs(KEYS) do
  keys[string.sub(key, string.find(key, '}:', 1, true) + 2)] = key
end
-- Two keys have clearer names here than those they are stored under, which the headers list.
keys.versions, keys.writer_lock = keys.tokens, keys.turn

local taken = 0

-- The next `count` arguments, or the next one.
local function take(count)
  local first = taken + 1
  taken = taken + (count or 1)
  return unpack(ARGV, first, taken)
end

local function more()
  return taken < #ARGV
end

-- For a time, a count or an offset. Redis, given a number, spells it as a double, which is slower.
local function whole(number)
  return string.format('%d', number)
end

-- Lua's own conversion keeps 14 digits, too few for a price or a time.
local function exact(number)
  return string.format('%.17g', number)
end
