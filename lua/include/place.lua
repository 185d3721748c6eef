-- Puts an alert into the index. A new alert and one restored from SQL take the same route.

-- The symbol, with its stored zone and quote. `price` is nil until it has had a tick.
local function open_quoted(slot)
  local zone = read_records(keys.zones, ZONE_BYTES, slot, 1)
  local symbol = is_blank(zone) and open_symbol(slot) or {
    slot = slot,
    zone = zone,
    falling = read_double(zone, 0),
    rising = read_double(zone, 8),
    cooling = read_double(zone, 16),
  }
  symbol.quote = read_records(keys.quotes, QUOTE_BYTES, slot, 1)
  if not is_blank(symbol.quote) then
    symbol.price, symbol.clock = read_double(symbol.quote, 0), read_double(symbol.quote, 8)
  end
  return symbol
end

-- Starts the alert in `phase` and lets the quote act on it: a waiting alert that is not met
-- becomes ready, and a ready one that is met fires. Returns the phase it ends in, or 'fired'.
local function place(symbol, member, rule_text, phase, cooldown_ends)
  local kind, price = kind_of(member), symbol.price
  local level = tonumber(string.match(rule_text, '%S+'))
  if kind.recurring then
    redis.call('HSET', keys.rules, member, rule_text)
  end

  if phase == 'ready' then
    if price and trips(kind.ahead, level, price) then
      fire(symbol, member, fire_heading(price, symbol.clock, symbol.clock), symbol.clock)
      return 'fired'
    end
    add(symbol, kind.ahead, level, member)
    return 'ready'
  end

  if phase == 'cooling' then
    local rule = rule_of(member)
    if not (price and rule.retrace and trips(kind.behind, rule.retrace, price)) then
      cool(symbol, member, rule, tonumber(cooldown_ends))
      return 'cooling'
    end
  end
  return arm(symbol, member, level, price)
end
