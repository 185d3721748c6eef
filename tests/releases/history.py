"""Takes another commit's files out of git, and compiles its kernel. The benchmarks use this too."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).parents[2]


class MissingCommit(Exception):
    """There is no git, or this checkout doesn't have that commit."""


def unpack(commit: str, folder: Path, checkout: Path = CHECKOUT) -> None:
    command = ["git", "archive", "--format=tar", "--end-of-options", commit]
    try:
        archive = subprocess.run(command, cwd=checkout, capture_output=True, check=False)
    except FileNotFoundError:
        raise MissingCommit(f"Reading commit {commit} needs git, which is not installed.") from None
    if archive.returncode != 0:
        cause = archive.stderr.decode(errors="replace").strip()
        advice = "A shallow clone needs `git fetch --unshallow`."
        raise MissingCommit(f"This checkout has no commit {commit} ({cause}). {advice}")
    subprocess.run(["tar", "-x", "-f", "-", "-C", folder], input=archive.stdout, check=True)
    _compile_kernel(folder / "src")


def _compile_kernel(source: Path) -> None:
    """By that commit's own rules. The first few commits to have a kernel had none, so take ours."""
    if not any(source.rglob("*.pxd")):
        return
    if not (source / "tocsin/compiling").exists():
        shutil.copytree(CHECKOUT / "src/tocsin/compiling", source / "tocsin/compiling")
    command = [sys.executable, "-m", "tocsin.compiling", "--optional"]
    subprocess.run(command, env=os.environ | {"PYTHONPATH": str(source)}, check=True)
