"""The screen's worst case: real paths, with recurring alerts on every cent that they visit.

The market is that of `workload.py`, with its symbols and their shares of the ticks. But each symbol
follows its own stretch of a real day of SPY trades, moved to its own opening price, with the real
gaps between trades. A busy symbol gets through the day quickly, and then retraces it backwards.
Each cent has an `above` and a `below` with a short cooldown, so nearly every change of price leaves
the zone, and paths, waking and re-arming are the common case.

The baselines get the same frames and the same alerts, but **do a far smaller job**. They look only
at a symbol's lowest and highest price in a batch, and fire an alert once and delete it: no waiting
for the price to leave the target, no cooldown, no re-arming and no crossing tick. One figure says
how few of the fires they make.
"""

import csv
import gc
import gzip
from collections import defaultdict
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks.report import Figure, progress
from benchmarks.ticks.contest import check, load_postgresql, load_textbook, load_tocsin, rates
from benchmarks.ticks.engine import Engine
from benchmarks.ticks.loading import GENERATION, alert_id_of, pages
from benchmarks.ticks.workload import (
    OPENING_TIME,
    PARTITIONS,
    SYMBOLS,
    TICKS_PER_BATCH,
    ZIPF,
    Book,
    Workload,
    generate,
    to_cents,
)
from tests.model import Model
from tocsin.prices.index import edits
from tocsin.prices.kernel import frames
from tocsin.prices.kernel.batch import Ints, Mask, TickBatch, starts_of
from tocsin.prices.rules.alert import Placement
from tocsin.prices.rules.conditions import Condition
from tocsin.prices.rules.rule import DEFAULT_COOLDOWN_SEC, AlertType, Phase, Rule
from tocsin.storage.sql.cursors import Cursor
from tocsin.times import parse_time

DAY = Path(__file__).parents[3] / "shared" / "data" / "ticks" / "spy-2013-10-07.csv.gz"
COOLDOWNS_SEC = (10, 30, 60)

_OPEN, _CLOSE = "2013-10-07T13:30", "2013-10-07T20:00"
_OTHER_ALERTS = 2  # for each symbol, drawn as in `workload.py`
_PER_EDIT = 1000
_MODELLED_SYMBOLS, _MODELLED_TICKS = 300, 25_000  # the latter at most, for one symbol

Fires = dict[int, list[tuple[float | None, int]]]  # each alert's prices and times, by its row


class Day(NamedTuple):
    """Trades as changes from the one before. They add up to nothing, so the day can repeat."""

    cents: Ints
    gaps: Ints  # of time


class Paths(NamedTuple):
    """All ticks of the run, one symbol after another."""

    counts: Ints  # by batch and symbol
    starts: Ints  # by symbol
    cents: Ints
    time: Ints


class Crowd(NamedTuple):
    market: Workload  # with only the alerts that `workload.py` draws
    paths: Paths
    book: Book  # those, and then the crowded ones
    cooldown_sec: Ints  # for each row. It means nothing for a one-shot alert.


def run(quick: bool) -> list[Figure]:
    if not DAY.is_file():
        progress(f"The crowded workload is left out, since there is no {DAY}")
        return []
    return measure(read_day(), batches=10 if quick else 40)


def measure(day: Day, batches: int, symbols: int = SYMBOLS) -> list[Figure]:
    progress(f"Making {batches} batches from the real day, and crowding alerts round them")
    crowd = make(day, batches, symbols)
    whole = replace(crowd.market, book=crowd.book)
    with ExitStack() as stack:
        engine = load(stack, crowd)
        baselines = load_textbook(stack, whole), load_postgresql(stack, whole)
        for baseline in baselines:  # they fire what the opening price meets, which is not timed
            baseline.take_frames([frames.encode(ticks) for ticks in whole.opening_ticks()])
        at_opening = len(baselines[0].fired())
        gc.freeze()
        progress("Timing")
        takers = [engine.take_frames, *(baseline.take_frames for baseline in baselines)]
        tocsin, textbook, postgresql = rates(takers, whole.batches)
        progress("Comparing the fires with the model's")
        fires = fires_of(engine)
        checked = check_fires(crowd, fires)
        reached = np.flatnonzero(_is_reached(crowd)).tolist()
        for baseline in baselines:
            check(baseline.fired(), [reached])

    count = sum(map(len, fires.values()))
    fire_rate = count * tocsin / (batches * TICKS_PER_BATCH)
    theirs = 100 * (len(reached) - at_opening) / count
    return [
        Figure("crowded", "Crowded alerts on real paths: Tocsin", tocsin, "ticks/s"),
        Figure("crowded_fires", "Its fires", fire_rate, "/s"),
        Figure("crowded_checked", "Fires compared with the model's", checked, ""),
        Figure("crowded_textbook", "Textbook, which never re-arms", textbook, "ticks/s"),
        Figure("crowded_postgresql", "PostgreSQL, which never re-arms", postgresql, "ticks/s"),
        Figure("crowded_baseline_fires", "Their fires, against Tocsin's", theirs, "%"),
        Figure("crowded_vs_textbook", "Tocsin against the textbook", tocsin / textbook, "x"),
        Figure("crowded_vs_postgresql", "Tocsin against PostgreSQL", tocsin / postgresql, "x"),
    ]


def read_day() -> Day:
    """Its regular hours, forwards and then backwards."""
    with gzip.open(DAY, "rt") as file:
        trades = [row for row in csv.DictReader(file) if _OPEN <= row["ts"] < _CLOSE]
    cents = np.diff(to_cents(np.array([float(trade["price"]) for trade in trades])))
    gaps = np.diff([parse_time(trade["ts"]) for trade in trades])
    return Day(np.concatenate([cents, -cents[::-1]]), np.concatenate([gaps, gaps[::-1]]))


def make(day: Day, batches: int, symbols: int, ticks_per_batch: int = TICKS_PER_BATCH) -> Crowd:
    rng, market = np.random.default_rng(3), generate(0, symbols, _OTHER_ALERTS * symbols)
    weights = np.arange(1, symbols + 1) ** -ZIPF
    counts = rng.multinomial(ticks_per_batch, weights / weights.sum(), batches)
    totals = counts.sum(axis=0)
    trades = _ranges(rng.integers(0, len(day.cents) // 2, symbols), totals) % len(day.cents)
    cents = _walks(to_cents(market.opening), day.cents[trades], totals)
    time = _walks(np.full(symbols, OPENING_TIME), day.gaps[trades], totals)
    paths = Paths(counts, starts_of(totals), cents, time)
    market = replace(market, batches=_framed(market, paths))

    low, high = _extremes(market, paths)
    symbol = np.arange(symbols).repeat(2 * (high - low + 1))
    targets = _ranges(low, high - low + 1).repeat(2) / 100
    crowded = Book(symbol, np.arange(len(symbol)) % 2 == 0, targets, np.ones(len(symbol), bool))
    book = Book(*(np.concatenate(pair) for pair in zip(market.book, crowded, strict=True)))
    usual = np.full(len(market.book.symbol), DEFAULT_COOLDOWN_SEC)
    return Crowd(market, paths, book, np.append(usual, rng.choice(COOLDOWNS_SEC, len(symbol))))


def _ranges(firsts: Ints, counts: Ints) -> Ints:
    """Each first's run of whole numbers, laid end to end."""
    numbers: Ints = np.arange(counts.sum()) + (firsts - starts_of(counts)).repeat(counts)
    return numbers


def _walks(origins: Ints, steps: Ints, counts: Ints) -> Ints:
    walked = np.append(0, steps.cumsum())
    walks: Ints = walked[1:] + (origins - walked[starts_of(counts)]).repeat(counts)
    return walks


def _extremes(market: Workload, paths: Paths) -> tuple[Ints, Ints]:
    """Each symbol's lowest and highest cents, its opening included."""
    low, high = to_cents(market.opening), to_cents(market.opening)
    symbol = np.arange(len(low)).repeat(paths.counts.sum(axis=0))
    np.minimum.at(low, symbol, paths.cents)
    np.maximum.at(high, symbol, paths.cents)
    return low, high


def _framed(market: Workload, paths: Paths) -> list[list[bytes]]:
    by_name = np.argsort(market.names)
    members = [by_name[market.partition[by_name] == number] for number in range(PARTITIONS)]

    def frame(symbols: Ints, taken: Ints, counts: Ints) -> bytes:
        seq = _ranges(taken[symbols], counts[symbols])
        rows = seq + paths.starts[symbols].repeat(counts[symbols])
        names = [market.names[symbol] for symbol in symbols.tolist()]
        columns = (counts[symbols], paths.cents[rows] / 100, paths.time[rows], seq + 1)
        return frames.encode(TickBatch(names, *columns))

    return [
        [frame(own[counts[own] > 0], taken, counts) for own in members if counts[own].any()]
        for taken, counts in zip(paths.counts.cumsum(0) - paths.counts, paths.counts, strict=True)
    ]


def _is_reached(crowd: Crowd) -> Mask:
    low, high = (cents[crowd.book.symbol] for cents in _extremes(crowd.market, crowd.paths))
    target = to_cents(crowd.book.target)
    return np.where(crowd.book.is_above, target <= high, target >= low)


def load(stack: ExitStack, crowd: Crowd) -> Engine:
    """The crowded alerts come as edits, so the opening price decides which of them must wait."""
    engine, book = load_tocsin(stack, crowd.market), crowd.book
    rows = np.arange(len(crowd.market.book.symbol), len(book.symbol))
    partitions = crowd.market.partition[book.symbol[rows]]
    for number, partition in enumerate(engine.services.index.partitions):
        for page in pages(rows[partitions == number], _PER_EDIT):
            symbol_ids = engine.symbol_ids[book.symbol[page]].tolist()
            placements = [
                Placement(alert_id_of(row), 1, symbol_id, _rule(crowd, row), Phase.WAITING)
                for row, symbol_id in zip(page.tolist(), symbol_ids, strict=True)
            ]
            edits.edit(partition, Cursor(GENERATION, 0), placements)
    return engine


def _rule(crowd: Crowd, row: int) -> Rule:
    condition = Condition.ABOVE if crowd.book.is_above[row] else Condition.BELOW
    target, cooldown_sec = crowd.book.target.item(row), crowd.cooldown_sec.item(row)
    if crowd.book.is_recurring[row]:
        return Rule(condition, target, AlertType.RECURRING, cooldown_sec)
    return Rule(condition, target)


def fires_of(engine: Engine) -> Fires:
    fires: Fires = defaultdict(list)
    for row, tick in engine.fires():
        fires[row].append((tick.price, tick.time))
    return fires


def check_fires(crowd: Crowd, fires: Fires) -> int:
    """Returns how many were compared. The model takes every alert through every tick, so it gets a
    sample of the symbols, from the busiest that it can afford down to the quietest."""
    totals, checked = crowd.paths.counts.sum(axis=0), 0
    affordable = np.flatnonzero(totals <= _MODELLED_TICKS)
    busy = 2 ** np.arange(len(affordable).bit_length()) - 1
    spread = np.linspace(0, len(affordable) - 1, _MODELLED_SYMBOLS, dtype=int)
    for symbol in affordable[np.union1d(busy, spread)].tolist():
        for row, expected in _modelled(crowd, symbol, totals[symbol]).items():
            if (found := fires.get(row, [])) != expected:
                raise AssertionError(
                    f"The fires of alert {row} are not the model's: {found[:5]}, {expected[:5]}"
                )
            checked += len(expected)
    return checked


def _modelled(crowd: Crowd, symbol: int, ticks: int) -> Fires:
    model, name, paths = Model(), crowd.market.names[symbol], crowd.paths
    model.tick(name, crowd.market.opening.item(symbol), OPENING_TIME)
    for row in np.flatnonzero(crowd.book.symbol == symbol).tolist():
        rule = _rule(crowd, row)
        fields = ("condition", "target_price", "type", "cooldown_sec")
        model.create(row, symbol=name, **{field: getattr(rule, field) for field in fields})
    own = slice(paths.starts[symbol], paths.starts[symbol] + ticks)
    for cents, time in zip(paths.cents[own].tolist(), paths.time[own].tolist(), strict=True):
        model.tick(name, cents / 100, time)
    return {
        row: [(float(price), time) for price, time in alert.fires]
        for row, alert in model.alerts.items()
    }
