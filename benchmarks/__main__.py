import json
from collections.abc import Callable
from dataclasses import asdict
from functools import partial

import click

from benchmarks import report
from benchmarks.delivery import run as delivery
from benchmarks.jobs import run as jobs
from benchmarks.scale import run as scale
from benchmarks.ticks import run as ticks
from tests.servers import NotInstalled


@click.command()
@click.argument("name", type=click.Choice(["ticks", "delivery", "jobs", "scale", "all"]))
@click.option("--quick", is_flag=True, help="Use smaller sizes, for a run of minutes.")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@click.option("--check", is_flag=True, help="Exit with 1 if a bar is missed.")
@click.option("--opensearch", metavar="URL", help="Compare `jobs` with the percolator there.")
@click.option(
    "--part", "parts", type=click.Choice(list(scale.PARTS)), multiple=True, help="Of `scale`."
)
def main(
    name: str,
    quick: bool,
    as_json: bool,
    check: bool,
    opensearch: str | None,
    parts: tuple[str, ...],
) -> None:
    """Run a benchmark. Nothing else should be running on the machine."""
    runs: dict[str, Callable[[bool], list[report.Figure]]] = {
        "ticks": ticks.run,
        "delivery": delivery.run,
        "jobs": partial(jobs.run, opensearch=opensearch),
        "scale": partial(scale.run, parts=parts),
    }
    try:
        results = {each: run(quick) for each, run in runs.items() if name in (each, "all")}
    except NotInstalled as missing:
        raise click.ClickException(str(missing)) from None

    if as_json:
        figures = {
            each: {figure.name: asdict(figure) | {"missed": figure.missed} for figure in found}
            for each, found in results.items()
        }
        print(json.dumps({"machine": report.machine(), "quick": quick, "benchmarks": figures}))
    else:
        for each, found in results.items():
            print(f"\n{each} ({report.machine()})", *found, sep="\n")
    if check and any(figure.missed for found in results.values() for figure in found):
        raise SystemExit(1)


if __name__ == "__main__":
    main()
