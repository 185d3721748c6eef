-- One symbol's three sorted sets, and the moves of an alert between them.
--
-- `rising` holds entries that trip when the price is over their score, `falling` those that trip
-- when it is under, and `cooling` is scored by the time at which a cooldown ends. A level lies
-- between two possible prices, so no price equals it and one score serves in either set.
--
-- A member is `<owner><kind><number>.<version>`. The kind is `a` for above, `b` for below and `s`
-- for in stock, in upper case if recurring. Only recurring alerts have a rule: `<level> <cooldown
-- µs> <retrace level>`, with `-` for what is not set.
--
-- An in-stock alert lies at the far end of a set, where no price reaches it.
local EMPTY = { rising = math.huge, falling = -math.huge, cooling = math.huge }

local function set_key(slot, set)
  return keys[set .. ':' .. slot]
end

-- The score that would trip first.
local function read_edge(slot, set)
  local rank = set == 'falling' and '-1' or '0'
  local first = redis.call('ZRANGE', set_key(slot, set), rank, rank, 'WITHSCORES')
  return first[2] and tonumber(first[2]) or EMPTY[set]
end

-- A symbol is its slot and the edges of its sets, which together are its zone.
local function open_from_sets(slot)
  local symbol = { slot = slot }
  for set in pairs(EMPTY) do
    symbol[set] = read_edge(slot, set)
  end
  return symbol
end

-- Takes the edges from the stored zone, which is quicker. They may be too near: see `remove`.
local function open_symbol(slot)
  local zone = read_edges(slot)
  if zone == BLANK_EDGES then
    return open_from_sets(slot)
  end
  local falling, rising, cooling = read_double(zone, 0), read_double(zone, 8), read_double(zone, 16)
  return { slot = slot, zone = zone, falling = falling, rising = rising, cooling = cooling }
end

-- Returns whether the zone differs from `symbol.zone`, the one that was read, if any was.
local function save_zone(symbol)
  local zone = write_double(symbol.falling) .. write_double(symbol.rising)
    .. write_double(symbol.cooling)
  local has_changed = zone ~= symbol.zone
  if has_changed then
    redis.call('SETRANGE', keys.zones, whole(symbol.slot * ZONE_BYTES), zone)
    symbol.zone = zone
  end
  return has_changed
end

local function nearer(set, edge, other)
  if set == 'falling' then
    return edge > other and edge or other
  end
  return edge < other and edge or other
end

-- A walk gives its symbol a `hold`, which may keep the entry in Lua for now.
local function add(symbol, set, score, member)
  if not (symbol.hold and symbol.hold(symbol, set, score, member)) then
    redis.call('ZADD', set_key(symbol.slot, set), exact(score), member)
  end
  symbol[set] = nearer(set, symbol[set], score)
end

-- Leaves the edge where it was. A zone that is too narrow only costs one needless path.
local function remove(slot, set, member)
  return redis.call('ZREM', set_key(slot, set), member) == 1
end

local function trips(set, level, price)
  if set == 'falling' then
    return price < level
  end
  return price > level
end

-- `ahead` is the set in which a ready alert lies, and `behind` the one in which it waits.
local KINDS = {
  a = { ahead = 'rising', behind = 'falling' },
  b = { ahead = 'falling', behind = 'rising' },
  A = { ahead = 'rising', behind = 'falling', recurring = true },
  B = { ahead = 'falling', behind = 'rising', recurring = true },
  s = { ahead = 'rising', behind = 'falling', stock = true },
  S = { ahead = 'rising', behind = 'falling', stock = true, recurring = true },
}

-- An alert near the price may move many times in one call, so what is read of it is kept.
local kinds_read, rules_read = {}, {}

local function kind_of(member)
  local kind = kinds_read[member]
  if not kind then
    kind = KINDS[string.match(member, '^%d*(%a)')]
    kinds_read[member] = kind
  end
  return kind
end

local function forget(slot, member)
  local kind = kind_of(member)
  -- A ready alert lies in that set alone. One that cools may be in both of the others.
  if not remove(slot, kind.ahead, member) then
    remove(slot, kind.behind, member)
    remove(slot, 'cooling', member)
  end
  if kind.recurring then
    redis.call('HDEL', keys.rules, member)
  end
end

local function rule_of(member)
  local rule = rules_read[member]
  if not rule then
    local text = redis.call('HGET', keys.rules, member)
    local level, cooldown, retrace = string.match(text, '(%S+) (%S+) (%S+)')
    rule = { level = tonumber(level), cooldown = tonumber(cooldown), retrace = tonumber(retrace) }
    rules_read[member] = rule
  end
  return rule
end

local function score_in(set, kind, level)
  return kind.stock and EMPTY[set] or level
end

-- Nil if the quote doesn't say, as before the first price.
local function is_met(kind, level, quote)
  if kind.stock then
    return quote.available
  end
  return quote.price and trips(kind.ahead, level, quote.price)
end

-- Puts an alert on the side that `quote` calls for, and returns its phase. With no price it
-- waits, so that the first tick only sets its side.
local function arm(symbol, member, level, quote)
  local kind = kind_of(member)
  local is_ready = is_met(kind, level, quote) == false
  local set = is_ready and kind.ahead or kind.behind
  add(symbol, set, score_in(set, kind, level), member)
  return is_ready and 'ready' or 'waiting'
end

local function cool(symbol, member, rule, cooldown_ends)
  if cooldown_ends then
    add(symbol, 'cooling', cooldown_ends, member)
  end
  if rule.retrace then
    add(symbol, kind_of(member).behind, rule.retrace, member)
  end
end

-- The stream's heading for a fire. A restock has a price only if its own tick gave one.
local function fire_heading(quote, time, is_restock)
  local price = is_restock and quote.bare and '' or exact(quote.price)
  return 'fired:' .. price .. ':' .. whole(time) .. ':' .. whole(quote.clock)
end

local function fire(symbol, member, heading, clock)
  journal.note(heading, member)
  if kind_of(member).recurring then
    local rule = rule_of(member)
    cool(symbol, member, rule, rule.cooldown and clock + rule.cooldown)
  end
end
