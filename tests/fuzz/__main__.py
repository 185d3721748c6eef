"""Compiles a copy of the kernel with sanitizers and coverage counters, and fuzzes that copy."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import atheris
import click

from tests.fuzz.seeds import seeds_by_target
from tests.fuzz.targets import TARGETS
from tocsin.compiling import building, modules
from tocsin.compiling.compiler import Compiler

CHECKOUT = Path(__file__).parents[2]
KEPT = CHECKOUT / ".fuzz"
SANITIZERS = [
    "-fsanitize=address,undefined,float-cast-overflow,fuzzer-no-link",
    "-fno-sanitize-recover=all",
    "-O1",
    "-gline-tables-only",
]


@click.command()
@click.option("--seconds", type=click.IntRange(min=1), default=60, help="Of all targets together.")
@click.option("--target", "names", type=click.Choice(list(TARGETS)), multiple=True)
@click.argument("finding", required=False, type=click.Path(exists=True, path_type=Path))
def main(seconds, names, finding):
    """Fuzz the kernel, or run the input in FINDING again. Each finding is saved in .fuzz/."""
    if shutil.which("clang") is None:
        raise click.ClickException(
            "Fuzzing needs clang. On Debian, install it and libclang-rt-dev."
        )
    with tempfile.TemporaryDirectory() as scratch:
        package = Path(scratch, "tocsin")
        shutil.copytree(modules.PACKAGE, package, ignore=shutil.ignore_patterns("*.so"))
        building.build(Compiler(["clang"], SANITIZERS), package, into=package)
        if finding:
            sys.exit(_libfuzzer(scratch, finding.resolve().parent.name, [finding]).returncode)
        names = names or list(TARGETS)
        passed = [_fuzz(scratch, name, max(seconds // len(names), 1)) for name in names]
    sys.exit(not all(passed))


def _fuzz(source, name, seconds):
    corpus = KEPT / name / "corpus"
    corpus.mkdir(parents=True, exist_ok=True)
    for number, data in enumerate(seeds_by_target()[name]):
        (corpus / f"seed-{number}").write_bytes(data)
    options = [f"-max_total_time={seconds}", "-max_len=2048", "-timeout=30", "-print_funcs=0"]
    options += [f"-artifact_prefix={corpus.parent}/", "-entropic_scale_per_exec_time=1"]
    options += ["-use_value_profile=1"]  # coming nearer to a limit counts as progress
    # Noting a stack at each allocation is slow. Running a finding again does note them.
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "errors": "replace"}
    done = _libfuzzer(source, name, [*options, corpus], "malloc_context_size=0", **output)
    if done.returncode != 0:
        report = re.sub(r"(?m)^#\d+\t.*\n", "", done.stdout)
        click.echo(f"{name}: FAILED\n{report}")
        return False
    runs, edges = re.search(r"#(\d+)\tDONE +cov: (\d+)", done.stdout).groups()
    click.echo(f"{name}: no finding in {int(runs):,} inputs, which took {int(edges):,} edges of C")
    return True


def _libfuzzer(source, name, arguments, sanitizer_options="", **output):
    variables = {
        "PYTHONPATH": os.pathsep.join([source, str(CHECKOUT)]),
        "LD_PRELOAD": str(Path(atheris.path(), "asan_with_fuzzer.so")),
        "PYTHONMALLOC": "malloc",  # Python's own pools would hide an overrun of a small object
        "ASAN_OPTIONS": f"detect_leaks=0:{sanitizer_options}",  # Python frees little at exit
    }
    command = [sys.executable, "-m", "tests.fuzz.fuzzer", name, "-detect_leaks=0", *arguments]
    return subprocess.run(command, env=os.environ | variables, check=False, **output)


if __name__ == "__main__":
    main()
