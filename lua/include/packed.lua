-- The packed records of prices/kernel/packed.py. Doubles are little-endian, and are converted by
-- hand where there is no `struct`, as in fakeredis.
local QUOTE_BYTES, ZONE_BYTES = 48, 32
local EDGES_BYTES = 24 -- of a zone. The rest is a setting, which only feeders read.
local SOLD_OUT, BARE, UNPRICED = 1, 2, 4 -- a quote's flags

-- The double that starts `offset` bytes into `bytes`. Infinity overflows to itself.
local function read_double(bytes, offset)
  local a, b, c, d, e, f, g, h = string.byte(bytes, offset + 1, offset + 8)
  local exponent = h % 128 * 16 + math.floor(g / 16)
  if exponent == 0 then
    return 0
  end
  local high = ((g % 16 + 16) * 256 + f) * 256 + e
  local size = math.ldexp((((high * 256 + d) * 256 + c) * 256 + b) * 256 + a, exponent - 1075)
  return h < 128 and size or -size
end

local function write_double(number)
  local exponent, fraction = 0, 0
  if math.abs(number) == math.huge then
    exponent = 2047
  elseif number ~= 0 then
    local mantissa, power = math.frexp(math.abs(number))
    exponent, fraction = power + 1022, math.ldexp(mantissa - 0.5, 53)
  end
  local bytes = {}
  for index = 1, 6 do
    bytes[index] = fraction % 256
    fraction = math.floor(fraction / 256)
  end
  bytes[7] = exponent % 16 * 16 + fraction
  bytes[8] = math.floor(exponent / 16) + (number < 0 and 128 or 0)
  return string.char(unpack(bytes))
end

if rawget(_G, 'struct') then
  read_double = function(bytes, offset)
    return (struct.unpack('<d', bytes, offset + 1))
  end
  write_double = function(number)
    return struct.pack('<d', number)
  end
end

-- `count` records from a packed array, or as many as lie before its end.
local function read_stored(key, size, first, count)
  return redis.call('GETRANGE', key, whole(first * size), whole((first + count) * size - 1))
end

-- Those never written read as zeros.
local function read_records(key, size, first, count)
  local bytes = read_stored(key, size, first, count)
  return #bytes == count * size and bytes or bytes .. string.rep('\0', count * size - #bytes)
end

-- `table.concat` would copy and hash even a single piece, which may be large.
local function joined(pieces)
  return #pieces == 1 and pieces[1] or table.concat(pieces)
end

local BLANK_EDGES, BLANK_QUOTE = string.rep('\0', EDGES_BYTES), string.rep('\0', QUOTE_BYTES)

local function read_edges(slot)
  return string.sub(read_records(keys.zones, ZONE_BYTES, slot, 1), 1, EDGES_BYTES)
end

-- The bits above the four flags are the age of the quote's seq, which only feeders read.
local function read_flags(bytes, offset)
  return string.byte(bytes, offset + 45) % 16
end

-- The quote that starts `offset` bytes into `bytes`. `price` is nil until a tick has given one.
local function read_quote(bytes, offset)
  local flags = read_flags(bytes, offset)
  return {
    price = flags % (2 * UNPRICED) < UNPRICED and read_double(bytes, offset) or nil,
    clock = read_double(bytes, offset + 8),
    available = flags % (2 * SOLD_OUT) < SOLD_OUT,
    bare = flags % (2 * BARE) >= BARE,
  }
end
