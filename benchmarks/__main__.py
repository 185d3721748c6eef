import json
from dataclasses import asdict

import click

from benchmarks import report
from benchmarks.delivery import run as delivery
from benchmarks.ticks import run as ticks
from tests.servers import NotInstalled

BENCHMARKS = {"ticks": ticks.run, "delivery": delivery.run}


@click.command()
@click.argument("name", type=click.Choice([*BENCHMARKS, "all"]))
@click.option("--quick", is_flag=True, help="Fit in five minutes.")
@click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
@click.option("--check", is_flag=True, help="Exit with 1 if a bar is missed.")
def main(name: str, quick: bool, as_json: bool, check: bool) -> None:
    """Run a benchmark. Nothing else should be running on the machine."""
    try:
        results = {each: run(quick) for each, run in BENCHMARKS.items() if name in (each, "all")}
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


main()
