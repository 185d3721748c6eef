-- Puts an alert into the index. A new alert and one restored from SQL take the same route.

-- The symbol, with its stored zone and quote. The quote is empty until it has had a tick.
local function open_quoted(slot)
  local symbol = open_symbol(slot)
  symbol.packed_quote = read_records(keys.quotes, QUOTE_BYTES, slot, 1)
  symbol.quote = symbol.packed_quote == BLANK_QUOTE and {} or read_quote(symbol.packed_quote, 0)
  return symbol
end

-- Starts the alert in `phase` and lets the quote act on it: a waiting alert that is not met
-- becomes ready, and a ready one that is met fires. Returns the phase it ends in, or 'fired'.
local function place(symbol, member, rule_text, phase, cooldown_ends)
  local kind, quote = kind_of(member), symbol.quote
  local level = tonumber(string.match(rule_text, '%S+'))
  if kind.recurring then
    redis.call('HSET', keys.rules, member, rule_text)
  end

  if phase == 'ready' then
    if quote.available and is_met(kind, level, quote) then
      fire(symbol, member, fire_heading(quote, quote.clock, kind.stock), quote.clock)
      return 'fired'
    end
    add(symbol, kind.ahead, score_in(kind.ahead, kind, level), member)
    return 'ready'
  end

  if phase == 'cooling' then
    local rule = rule_of(member)
    if not (quote.price and rule.retrace and trips(kind.behind, rule.retrace, quote.price)) then
      cool(symbol, member, rule, tonumber(cooldown_ends))
      return 'cooling'
    end
  end
  return arm(symbol, member, level, quote)
end
