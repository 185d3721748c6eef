"""Price files and alert files as people download and save them."""

import gzip
import io
import json
import random
import tracemalloc
from collections import deque
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.commands.test_replay import CLEAN, fired, micros, replay
from tocsin.errors import Invalid
from tocsin.files import lines, sorting, spool, table
from tocsin.files.notation import NumberColumn
from tocsin.prices.files import batches
from tocsin.prices.files.alerts import tidied
from tocsin.prices.files.prices import Hints, PriceFile, PriceLines
from tocsin.prices.kernel.ticks import IN_STOCK, SOLD_OUT


def opened(text, **hints):
    Path("p.csv").write_text(text, "utf-8")
    return PriceFile(Path("p.csv"), "p.csv", Hints(**{"symbol": "X"} | hints))


def prices(text, **hints):
    return [tick.price for tick in opened(text, **hints).ticks(0)]


# The 13th closes over its open, and the 14th under.
BARS = [("13", "1000.5", "1106.18", "990.25", "1050"), ("14", "1060", "1120.5", "980", "999.75")]
TICKS = [
    *(("X", p, micros("2024-03-13T00:00Z")) for p in (1000.5, 990.25, 1106.18, 1050)),
    *(("X", p, micros("2024-03-14T00:00Z")) for p in (1060, 1120.5, 980, 999.75)),
]


def saved(header, row, step=1, number=str):
    named = (dict(zip("dohlc", (d, *map(number, bar)), strict=True)) for d, *bar in BARS[::step])
    return "\n".join([header, *(row.format(**bar) for bar in named)]) + "\n"


def english(price):
    return f'"{float(price):,.2f}"'


def german(price):
    return f"{float(price):,.2f} €".translate(str.maketrans(",.", ".,"))


OHLC, ISO = "Date,Open,High,Low,Close", "2024-03-{d},{o},{h},{l},{c}"
FORMS = {
    "Yahoo": saved(OHLC + ",Adj Close,Volume", ISO + ",7.5,9") + "2024-03-15" + ",null" * 6,
    "Yahoo's page": saved(
        "Date,Open,High,Low,Close Close price adjusted for splits.,Adj Close**",
        '"Mar {d}, 2024",{o},{h},{l},{c},7.5\n"Mar {d}, 2024",0.24,Dividend',
        -1,
        english,
    )
    + "*Close is adjusted for splits, not for dividends, fees, tax, or, indeed, anything else",
    "yfinance": saved(
        "Price,Close,High,Low,Open\nTicker,X,X,X,X\nDate,,,,", "2024-03-{d},{c},{h},{l},{o}"
    ),
    "yfinance by ticker": saved("Ticker,X,X,X,X\nPrice,Open,High,Low,Close\nDate,,,,", ISO),
    "yfinance with no index": saved(OHLC + "\n,X,X,X,X", ISO),
    "an index with no name": saved(",Open,High,Low,Close", ISO, -1),
    "Nasdaq": saved(
        "Date, Close/Last, Volume, Open, High, Low", "03/{d}/2024, ${c}, 9, ${o}, ${h}, ${l}", -1
    ),
    "Investing": saved(
        '\ufeff"Date","Price","Open","High","Low","Vol.","Change %"',
        '"03/{d}/2024",{c},{o},{h},{l},"1.2K","-5.9%"',
        -1,
        english,
    )
    + '\n"Highest:","1,120.50","Lowest:","980.00"',
    "Stooq in Polish": saved("Data,Otwarcie,Najwyższy,Najnizszy,Zamknięcie", ISO),
    "Stooq in bulk": saved(
        "<TICKER>,<PER>,<DATE>,<TIME>,<OPEN>,<HIGH>,<LOW>,<CLOSE>",
        "X,D,202403{d},000000,{o},{h},{l},{c}",
    ),
    "a German sheet": saved(
        "Kurse\n\nDATUM;open;high;low;Close (EUR)", "{d}.03.24;{o};{h};{l};{c}\n;;;;", -1, german
    )
    + "Average;1;2;3;4",
    "a sheet's day numbers": saved(OHLC, "{d},{o},{h},{l},{c}")
    .replace("\n13", "\n45364")
    .replace("\n14", "\n45365"),
    "downloads that overlap": saved(OHLC, ISO) * 2,
    "JSON Lines": saved(
        "", '{{"date": "2024-03-{d}", "open": {o}, "high": {h}, "low": {l}, "close": {c}}}', -1
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_the_same_bars_in_any_form_give_the_same_ticks_and_fires(form):
    assert [tick[:3] for tick in opened(FORMS[form]).ticks(0)] == TICKS
    assert fired(FORMS[form], "--below", "985", name="X.csv") == [
        ("X", "1106.18", "2024-03-13T00:00:00Z"),
        ("X", "980", "2024-03-14T00:00:00Z"),
    ]


@pytest.mark.parametrize(
    "written", ["1,106.18", "1.106,18", "1 106,18 zł", "CHF 1'106.18", "US$1,106.18", "1106.18 USD"]
)
def test_thousands_separators_and_currencies(written):
    assert prices(f'price\n"{written}"') == [1106.18]


def test_a_column_decides_for_its_unclear_values():
    assert prices('price\n"1,999"\n2.5\n($3.50)\n-$4\n5%') == [1999, 2.5, -3.5, -4]
    assert prices('price\n"1,999"\n"2,5"\n"1.299,-"') == [1.999, 2.5, 1299]
    assert prices("date,price\n01/02/2024,2\n02/01/2024,1\n13/02/2024,3\n")[0] == 2


def test_nasdaqs_dates_are_month_first_and_that_is_said():
    file = opened("Date,Close/Last\n03/05/2024,$2\n03/04/2024,$1")
    assert next(file.ticks(0)).time == micros("2024-03-04T00:00Z")
    assert "month first" in next(file.notes())


@pytest.mark.parametrize(
    ("clocks", "first"), [((500, 93000), "00:05"), ((500, 1530), "05:00"), ((93000,), "09:30")]
)
def test_a_clock_with_no_colons_is_decided_by_its_column(clocks, first):
    file = opened("date,time,close\n" + "".join(f"20240313,{clock},1\n" for clock in clocks))
    assert next(file.ticks(0)).time == micros(f"2024-03-13T{first}Z")


def test_yfinance_with_several_symbols():
    file = opened("Price,Close,Close\nTicker,A,B\nDate,,\n2024-03-13,1,2\n2024-03-14,,4")
    assert [tick[:2] for tick in file.ticks(0)] == [("A", 1), ("B", 2), ("B", 4)]
    assert file.skipped == {"price_missing": 1}


def test_which_columns_give_the_prices():
    yahoo = FORMS["Yahoo"]
    assert prices(yahoo, columns={"price": "adj close"}) == [7.5, 7.5]
    assert prices(yahoo, columns={"price": "Close"}) == [1050, 999.75]
    assert prices("open,high,low,Kurs\n2,4,1,3", columns={"close": "Kurs"}) == [2, 1, 4, 3]
    assert prices("price,Kurs\n1,2", columns={"price": "Kurs"}) == [2]
    assert prices("price,last,open,high,low,close\n1,2,3,4,5,6") == [1]
    assert prices("open,high,low,adj close\n2,4,1,0.5") == [0.5]


def test_what_is_skipped_or_partial_is_counted():
    rows = "2024-03-15,,3,1,2\n2024-03-16,4:1 Stock Splits\n2024-03-17,0,2,1,2\nTotal,1,1,1,1"
    said = replay(saved(OHLC, ISO) + rows).stderr
    assert "Ticks: 14." in said
    assert "Rows skipped: 1 dividend_or_split, 1 footer." in said
    assert "Ticks of bars skipped: 1 non_positive_price." in said
    assert "Bars that lack some of their four prices: 1." in said


def test_bars_of_one_time_that_no_column_tells_apart_are_pointed_out():
    assert "time of another: 2." in replay(saved(OHLC, f"{ISO}\n{ISO}1")).stderr


def test_a_symbol_may_look_like_a_footer():
    assert prices("symbol,date,price\nSUM,2024-03-13,1\nSum,,1") == [1]


def test_every_tick_of_a_bar_with_a_seq_counts():
    assert "Ticks: 8." in replay(saved(OHLC + ",seq", ISO + ",{d}")).stderr
    bar = b'{"symbol": "X", "seq": 2, "open": 2, "high": 4, "low": 1, "close": 3}'
    assert [tick.seq for tick in PriceLines(Hints()).ticks(bar, 1, 0)] == [8, 9, 10, 11]


@pytest.mark.parametrize(
    ("rows", "expected"),
    [
        ("A,2,,4 A,2,,3 A,1,,2 A,1,,1", [1, 2, 3, 4]),
        ("A,2,8,3 A,2,9,4 A,1,6,1 A,1,7,2", [1, 2, 3, 4]),
        ("A,3,,3 A,1,,1 B,4,,4 B,2,,2", [1, 2, 3, 4]),
        ("A,1,,1 A,3,,2 A,2,,3 A,4,,4", [1, 2, 3, 4]),
    ],
    ids=["equal times", "equal times with seq", "several symbols", "only a late tick"],
)
def test_newest_first(rows, expected):
    assert prices("symbol,ts,seq,price\n" + rows.replace(" ", "\n")) == expected


def test_a_sort_on_disk_is_stable_through_several_rounds_of_merging(monkeypatch):
    monkeypatch.setattr(sorting, "RUN", 7)
    draw = random.Random(0)
    items = [(draw.randrange(50), count) for count in range(3000)]
    assert list(sorting.sorted_on_disk(items, lambda item: item[0])) == sorted(items)


def test_a_gzipped_file_that_is_newest_first_is_not_held_in_memory(monkeypatch):
    monkeypatch.setattr(sorting, "RUN", 500)
    monkeypatch.setattr(sorting, "_BLOCK", 10)
    monkeypatch.setattr(table, "_CHUNK_SIZE", 5000)
    monkeypatch.setattr(batches, "_TICKS_AT_ONCE", 500)
    count, path = 12_000, Path("p.csv.gz")
    text = "ts,price\n" + "".join(f"{n},5\n" for n in range(count, 0, -1))
    path.write_bytes(gzip.compress(text.encode()))
    file = PriceFile(path, "", Hints("X"))
    tracemalloc.start()
    (last,) = deque(file.ticks(0), maxlen=1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert last.time == count * 10**6
    assert peak < count * 100  # a tick alone takes more


@pytest.mark.parametrize("heading", ["In Stock", "Availability"])
def test_in_stock_as_people_write_it(heading):
    words = ["TRUE", "No", "1", "0", "In stock", "Out of Stock", "sold-out", "yes"]
    rows = "".join(f"{n},{w}\n" for n, w in enumerate(words, 1))
    file = opened(f"price,{heading}\n{rows}N/A,https://schema.org/InStock\n,no\n9,")
    found = [tick.price for tick in file.ticks(0)]
    assert found == [1, SOLD_OUT, 3, SOLD_OUT, 5, SOLD_OUT, SOLD_OUT, 8, IN_STOCK, SOLD_OUT, 9]
    assert not file.skipped


@pytest.mark.parametrize(
    ("text", "hints", "message"),
    [
        ("price,in_stock\n1,soon", {}, "line 2: in_stock: 'soon' is neither"),
        ("price\n$1\n€2", {}, "line 3: '€2' is in another currency"),
        ('price\n1.234\n"1,234"', {}, "two ways. Give the decimal mark"),
        ("date,price\n03/04/2024,1", {}, "two ways. Give the order"),
        ("date,price\n03/14/2024,1", {"date_order": "dmy"}, "line 2: '03/14/2024' is not a date"),
        ("Datum;Wert\n1;2", {}, "give --column price=NAME"),
        ("price\n1", {"columns": {"ts": "Tag"}}, "--column ts=Tag: there is no such column"),
        ("price\n1", {"columns": {"cost": "price"}}, "--column cost: It must be one of"),
        ("Price (USD),Price (EUR)\n1,2", {}, "Two columns both give `price`"),
        (FORMS["yfinance"] * 2, {}, "line 6: Another table starts here"),
        ("price\n1", {"symbol": None}, "Give --symbol"),
    ],
)
def test_what_is_unclear_is_refused_with_the_cause(text, hints, message):
    with pytest.raises(Invalid) as refused:
        prices(text, **hints)
    assert message in str(refused.value)


@pytest.mark.parametrize("size", [1, 2**18], ids=["a chunk for each row", "one chunk"])
class TestWhereverAChunkEnds:
    @pytest.fixture(autouse=True)
    def _chunks(self, monkeypatch, size):
        monkeypatch.setattr(table, "_CHUNK_SIZE", size)

    def test_the_last_row_decides_how_the_first_is_read(self):
        file = opened('date,price\n03/02/2024,"1,999"\nTotal,1\n02/02/2024,x\n31/01/2024,"2,5"')
        days = micros("2024-01-31T00:00Z"), micros("2024-02-03T00:00Z")
        assert [tick[1:3] for tick in file.ticks(0)] == [(2.5, days[0]), (1.999, days[1])]
        assert list(file.skipped.items()) == [("footer", 1), ("invalid_price", 1)]

    @pytest.mark.parametrize(
        ("rows", "message"),
        [
            ("soon,x,, 1,1,-1, soon,1,, 1,1,,maybe", "line 3: A seq is"),
            ("1,1,, soon,1,-1, 1,1,,maybe", "line 3: 'soon' is not a date"),
            ("1,1,, soon,1,-1,maybe ,1,,", "line 3: in_stock: 'maybe'"),
            ("1,$1,, 2,€1,, 3,1,,,,1", "line 3: '€1' is in another currency"),
            ("1,1,, seq,ts,price, soon,1,,", "line 3: Another table"),
        ],
    )
    def test_the_first_fault_of_the_first_faulty_row_is_reported(self, rows, message):
        with pytest.raises(Invalid, match=message):
            prices("ts,price,seq,in_stock\n" + rows.replace(" ", "\n"))


def test_json_values_that_python_takes_for_equal_are_read_apart():
    file = opened('{"price": 1}\n{"price": true}\n{"price": [1]}')
    assert ([tick.price for tick in file.ticks(0)], file.skipped) == ([1], {"invalid_price": 2})


def test_a_json_bar_that_lacks_a_price_is_pointed_out():
    file = opened('{"open": 2, "low": 1, "close": 3}')
    assert len(list(file.ticks(0))) == 3
    assert "Bars that lack some of their four prices: 1." in file.notes()


def test_a_file_is_read_once_and_its_ticks_can_be_had_again():
    file = PriceFile(io.BytesIO(b"ts,price\n2,20\n1,10\n"), "a pipe", Hints("X"))
    assert [[tick.price for tick in file.ticks(0)] for _ in range(2)] == [[10, 20]] * 2


@pytest.mark.parametrize("block", range(1, 8))
def test_lines_are_the_same_wherever_a_block_ends(monkeypatch, block):
    monkeypatch.setattr(lines, "_BLOCK", block)
    written = ["a,b\r\n", "\r\n", "c\r", "d\x0ce\n", "\r", "f"]
    with lines.open_lines(io.BytesIO("".join(written).encode()), "", None) as found:
        assert list(found) == written


def test_a_temporary_folder_that_cannot_be_written_is_explained(monkeypatch):
    monkeypatch.setattr(spool, "_IN_MEMORY", 1)
    monkeypatch.setattr("tempfile.tempdir", "gone")
    assert "gone can't be written: No such file" in replay(CLEAN).stderr


def test_a_workbook_is_explained():
    assert 'Save the sheet as "CSV UTF-8"' in replay(b"PK\x03\x04\xff", name="p.xlsx").stderr


def test_prices_with_no_symbol_are_of_the_one_that_the_alerts_name():
    bars, one = saved(OHLC, ISO, -1), "symbol,condition,target\nAAPL,above,1100\n"
    assert fired(bars, alerts=one)[0][0] == "AAPL"
    assert fired(bars, alerts=one + "MSFT,above,1100", name="msft.csv")[0][0] == "MSFT"
    assert "with --symbol" in replay(bars, alerts=one + "MSFT,above,1100").stderr


def test_an_alert_file_has_its_own_columns_and_notation():
    alerts = "condition;Ziel;type;Retrace %\nabove;1.100,50 €;Recurring;2,5 %"
    assert fired(CLEAN, "--alert-column", "target_price=Ziel", "--decimal", ".", alerts=alerts)
    assert "not a number" in replay(CLEAN, alerts="condition,target\nabove,5%").stderr
    assert tidied({"change_pct": "-7,5 %"}, NumberColumn(",")) == {"change_pct": "-7.5"}


def drawn(kind):
    return [e for e in ElementTree.parse("c.svg").iter() if kind in e.get("class", "").split()]


def test_a_chart_shows_targets_fires_and_the_ticks_that_counted():
    late_and_zero = "AAPL,2024-03-15T00:00Z,0\nAAPL,2024-03-16T00:00Z,1101\nAAPL,2024-03-01,9999"
    assert replay(CLEAN + late_and_zero, "--chart", "c.svg", "--batch", "2").exit_code == 0
    (panel,) = drawn("chart")
    said = "Last 1,101, low 1,099.5, high 1,106.18. Targets: above 1,100. Fires: 1."
    assert panel.get("aria-label").endswith(said)


def test_a_chart_is_in_the_shares_of_its_end_and_has_the_targets_that_percentages_gave():
    closes = (400, 440, 1, 111, 140, 141)
    text = "date,price\n" + "".join(f"2024-03-1{day},{p}\n" for day, p in enumerate(closes))
    options = ["--split", "2024-03-13=4", "--split", "2025-01-01=2", "--max-jump-pct", "20"]
    alerts = "condition,target,change_pct\nabove,420,\nbelow,,5\nin_stock,,"
    assert replay(text, *options, "--chart", "c.svg", alerts=alerts).exit_code == 0
    said = "Last 141, low 100, high 141. Targets: above 105, below 95. Fires: 1."
    assert drawn("chart")[0].get("aria-label").endswith(said)
    assert "adjusted for splits" in drawn("chart")[0].get("aria-label")
    assert "".join(drawn("chart-fire")[0].itertext()).startswith("Fired at 110,")


def test_a_chart_has_a_limit_of_panels_and_never_replaces_another_kind_of_file():
    text = "symbol,price\n" + "".join(f"S{n},1\n" for n in range(15))
    alerts = [{"symbol": f"s{n}", "condition": "above", "target_price": 2} for n in range(14)]
    result = replay(text, "--chart", "c.svg", alerts="\n".join(map(json.dumps, alerts)))
    assert (len(drawn("chart")), "Left out: 2." in result.stderr) == (12, True)
    assert "must end in .svg" in replay(CLEAN, "--chart", "prices.csv").stderr
