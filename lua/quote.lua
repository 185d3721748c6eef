-- Reads one symbol's quote, unless a split or a rebuild may be about to replace it.
--
-- Keys:  mark, quotes
-- Args:  slot
-- Reply: ok, the quote | not_built | busy
-- Twice: it writes nothing.
--@include call server mark packed

if state ~= 'open' then
  return refusal()
end
return { 'ok', read_records(keys.quotes, QUOTE_BYTES, take(), 1) }
