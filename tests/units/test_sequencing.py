"""The kernel's checks of tick order against the model, on times and numbers at every edge."""

from hypothesis import given, settings
from hypothesis import strategies as st

from tests.model import HOUR, SECOND, Model
from tests.units.screening import Screening
from tocsin.prices.kernel.ticks import Tick
from tocsin.prices.kernel.verdicts import Verdict
from tocsin.prices.rules.quote import NO_SEQ

NUDGES = (0, 1, 2, SECOND, HOUR // 2)
TIMES = st.sampled_from([hours * HOUR + nudge for hours in (0, 1, 2) for nudge in NUDGES])
SEQS = st.sampled_from([None, 0, 1, 2, 3, 4, 2**63 - 1])
TICKS = st.lists(st.tuples(st.sampled_from("012"), TIMES, SEQS), min_size=1, max_size=14)


@settings(max_examples=500)
@given(TICKS, st.integers(1, 14))
def test_verdicts_are_the_models_in_batches_of_any_size(ticks, size):
    screening, verdicts = Screening(slots=3), []
    read = [Tick(symbol, 1.0, time, NO_SEQ if seq is None else seq) for symbol, time, seq in ticks]
    for first in range(0, len(read), size):
        verdicts += screening.take(read[first : first + size])

    model = Model()
    expected = [model.tick(symbol, "1", time, seq) for symbol, time, seq in ticks]
    assert [Verdict(verdict).reason if verdict else None for verdict in verdicts] == expected
    for name, symbol in model.symbols.items():
        quote = screening.quotes()[int(name)]
        assert quote.clock == symbol.clock
        assert quote.seq == (NO_SEQ if symbol.seq is None else symbol.seq)
