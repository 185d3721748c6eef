"""What the benchmarks' figures rest on."""

import json
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner

from benchmarks.scale import chart
from benchmarks.ticks import likeness, loading

SMALL = {"symbols": 200, "alert_count": 2000}


@pytest.mark.usefixtures("redis_url")
def test_a_bulk_load_leaves_what_a_rebuild_does():
    likeness.check(**SMALL)


@pytest.mark.usefixtures("redis_url")
def test_a_bulk_load_that_leaves_out_the_zones_is_caught(monkeypatch):
    monkeypatch.setattr(loading.Loader, "_write_zones", lambda *_: None)
    with pytest.raises(AssertionError, match=r"A rebuild differs .*:zones"):
        likeness.check(**SMALL)


def draw(folder, *runs, quick=False):
    """Each run is its figures by name."""
    paths = [folder / f"{number}.json" for number in range(len(runs))]
    for path, run in zip(paths, runs, strict=True):
        found = {name: {"value": value} for name, value in run.items()}
        whole = {"machine": "2 <cores>", "quick": quick, "benchmarks": {"scale": found}}
        path.write_text(json.dumps(whole))
    return CliRunner().invoke(chart.main, [*map(str, paths), "--output", str(folder / "a.svg")])


def test_the_chart_draws_the_rates_of_several_runs_to_one_scale(tmp_path):
    ticks = {"ticks": 4e6, "vs_textbook": 16, "vs_postgresql": 4}
    assert draw(tmp_path, ticks, {"firehose": 8e6}, quick=True).exit_code == 0

    svg = ElementTree.parse(tmp_path / "a.svg").getroot()
    widths = [float(bar.get("width")) for bar in svg.iterfind("{*}rect[@x]")]
    assert [width / widths[-1] for width in widths] == pytest.approx([1 / 2, 1 / 8, 1 / 32, 1])
    texts = [text.text for text in svg.iterfind("{*}text")]
    assert {"4.00M", "1.00M: Tocsin is 4.0 times that", "8.00M"} <= set(texts)
    assert "0.25M: Tocsin is 16.0 times that" in texts
    assert "Ticks a second (2 <cores>; --quick)" in texts


def test_a_run_with_no_tick_rates_leaves_the_chart_as_it_was(tmp_path):
    (tmp_path / "a.svg").write_text("before")
    assert "no rate of ticks" in draw(tmp_path, {"burst_sec": 1}).stderr
    assert (tmp_path / "a.svg").read_text() == "before"
