-- Copies symbols from SQL: each one's slot and, if it has any, the settings that judge its ticks.
--
-- Keys:  mark, names, settings
-- Args:  generation, then (symbol, slot, settings or '') for each; settings start with a version
-- Reply: ok | not_built | rebuilt
-- Twice: harmless, and so is a late run, since older settings never replace newer ones.
--@include call server mark

if not state or state == 'closed' then
  return { 'not_built' }
end
if generation ~= take() then
  return { 'rebuilt' }
end

local function version(settings)
  return tonumber(string.match(settings or '0', '%d+'))
end

while more() do
  local symbol, slot, settings = take(3)
  redis.call('HSET', keys.names, symbol, slot)
  if settings ~= '' and version(settings) > version(redis.call('HGET', keys.settings, slot)) then
    redis.call('HSET', keys.settings, slot, settings)
  end
end
return { 'ok' }
