"""Draws the rates of `ticks --json` as bars."""

import json
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import NamedTuple

import click

# A heading, and its bars' figures by label: Tocsin's rate, then its ratio to each baseline.
_GROUPS = {
    "One process, batches of 300,000": {
        "Tocsin": "tocsin",
        "PostgreSQL": "vs_postgresql",
        "Textbook": "vs_textbook",
    },
    "One partition's frame at a time": {"Tocsin": "small", "Textbook": "small_vs_textbook"},
    "While the index is edited": {"Tocsin": "edited", "Textbook": "edited_vs_textbook"},
    "With a long tail of symbols": {"Tocsin": "tail", "Textbook": "tail_vs_textbook"},
    "Crowded recurring alerts, which the baselines don't re-arm": {
        "Tocsin": "crowded",
        "PostgreSQL": "crowded_vs_postgresql",
        "Textbook": "crowded_vs_textbook",
    },
}
_WIDTH, _MARGIN, _LEFT, _LONGEST, _ROW = 680, 16, 110, 480, 20

# It has its own background, since a page's theme need not be the browser's.
_STYLE = """
svg { font: 13px system-ui, sans-serif; fill: #1f2328 }
.page { fill: #fff } .own { fill: #0969da } .other { fill: #8c959f } .head { font-weight: 600 }
@media (prefers-color-scheme: dark) {
  svg { fill: #e6edf3 } .page { fill: #0d1117 } .own { fill: #4493f8 } .other { fill: #6e7681 }
}
"""


class Bar(NamedTuple):
    label: str
    rate: float
    remark: str = ""


def _groups(figures: Mapping[str, float]) -> Iterator[tuple[str, list[Bar]]]:
    for heading, names in _GROUPS.items():
        if all(name in figures for name in names.values()):
            (label, own), *others = ((label, figures[name]) for label, name in names.items())
            theirs = [Bar(each, own / x, f": {label} is {x:.1f} times that") for each, x in others]
            yield heading, [Bar(label, own), *theirs]


def _text(x: float, y: int, words: str, kind: str = "") -> str:
    style = kind and f' class="{kind}"'
    return f'<text x="{x:g}" y="{y}"{style}>{escape(words, quote=False)}</text>'


def _draw(title: str, groups: Mapping[str, Sequence[Bar]]) -> str:
    fastest = max(bar.rate for bars in groups.values() for bar in bars)
    y = _MARGIN + 10
    shapes = [_text(_MARGIN, y, title)]
    for heading, bars in groups.items():
        y += _ROW + 10
        shapes.append(_text(_MARGIN, y, heading, "head"))
        for label, rate, remark in bars:
            y += _ROW
            length, kind = round(_LONGEST * rate / fastest, 1), "other" if remark else "own"
            shapes += [
                _text(_MARGIN, y, label),
                f'<rect x="{_LEFT}" y="{y - 12}" width="{length:g}" height="15" class="{kind}"/>',
                _text(_LEFT + length + 6, y, f"{rate / 1e6:.2f}M{remark}"),
            ]
    size = f'width="{_WIDTH}" height="{y + _MARGIN}"'
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} viewBox="0 0 {_WIDTH} {y + _MARGIN}">',
        f"<title>{escape(title)}</title>",
        f"<style>{_STYLE}</style>",
        f'<rect {size} rx="6" class="page"/>',
        *shapes,
        "</svg>\n",
    ]
    return "\n".join(lines)


@click.command()
@click.argument(
    "runs", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option("--output", type=Path, default="docs/images/scale.svg", show_default=True)
def main(runs: tuple[Path, ...], output: Path) -> None:
    """Chart RUNS, each the output of `ticks --json`. Of two with one part, the later counts."""
    groups, notes = dict[str, list[Bar]](), dict[str, list[str]]()
    for path in runs:
        try:
            run = json.loads(path.read_bytes())
            figures = {name: each["value"] for name, each in run["benchmarks"]["ticks"].items()}
            about = [run["machine"], "--quick"] if run["quick"] else [run["machine"]]
        except (ValueError, KeyError, TypeError):
            raise click.ClickException(f"{path} is not the output of `ticks --json`.") from None
        for heading, bars in _groups(figures):
            groups[heading], notes[heading] = bars, about
    if not groups:
        raise click.ClickException("There is no rate of ticks, with its baselines.")
    said = dict.fromkeys(note for about in notes.values() for note in about)
    in_order = {heading: groups[heading] for heading in _GROUPS if heading in groups}
    output.write_text(_draw(f"Ticks a second ({'; '.join(said)})", in_order), "utf-8")


if __name__ == "__main__":
    main()
