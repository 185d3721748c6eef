"""Which modules are compiled, with what meaning, and whether they are up to date."""

import hashlib
import re
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

PACKAGE = Path(__file__).parents[1]
SUFFIX = EXTENSION_SUFFIXES[0]
# Cython's own support code, which would otherwise be compiled again into every module.
SHARED = "_cython_shared"

DIRECTIVES = "language_level=3,infer_types=True,wraparound=False,initializedcheck=False"
# Each operation on a float must round as Python's does, so none may be fused or reordered.
EXACT_FLAGS = ("-fno-fast-math", "-ffp-contract=off", "-fwrapv", "-fno-strict-aliasing")

_DECLARATIONS_ONLY = "c_types"


def sources(package: Path = PACKAGE) -> list[Path]:
    found = (path.with_suffix(".py") for path in sorted(package.rglob("*.pxd")))
    return [path for path in found if path.stem != _DECLARATIONS_ONLY and path.exists()]


def name_of(source: Path, package: Path = PACKAGE) -> str:
    return ".".join(source.relative_to(package.parent).with_suffix("").parts)


def fingerprint(source: Path, package: Path = PACKAGE) -> str:
    """Covers the source, its `.pxd`, and every other `.pxd` that those name."""
    declarations = {path.stem: path for path in package.rglob("*.pxd")}
    inputs = [source, source.with_suffix(".pxd")]
    for path in inputs:  # which grows
        words = set(re.findall(r"\w+", path.read_text(encoding="utf-8")))
        named = (declarations[stem] for stem in sorted(words & declarations.keys()))
        inputs.extend(each for each in named if each not in inputs)
    return digest(name_of(source, package), *(path.read_bytes() for path in inputs))


def digest(*parts: object) -> str:
    return hashlib.sha256(repr((DIRECTIVES, EXACT_FLAGS, parts)).encode()).hexdigest()[:32]


def stale(package: Path = PACKAGE, suffix: str = SUFFIX) -> list[Path]:
    """The compiled files that Python would import, though they aren't of today's source."""
    current = {
        source.with_suffix(suffix): fingerprint(source, package) for source in sources(package)
    }
    return [
        path
        for path in sorted(package.rglob(f"*{suffix}"))
        if path.name != SHARED + suffix
        and (path not in current or current[path].encode() not in path.read_bytes())
    ]


def missing(package: Path = PACKAGE, suffix: str = SUFFIX) -> list[Path]:
    needed = [source.with_suffix(suffix) for source in sources(package)]
    if needed:
        needed.append(package / (SHARED + suffix))
    return [path for path in needed if not path.exists()]


def problem(package: Path = PACKAGE, suffix: str = SUFFIX) -> str | None:
    """Says why today's source is not what runs, compiled."""
    advice = "Run `python -m tocsin.compiling`."
    if outdated := stale(package, suffix):
        names = ", ".join(path.name.removesuffix(suffix) for path in outdated)
        return f"Old code is running: the source of {names} changed after it was compiled. {advice}"
    if missing(package, suffix):
        return f"It is not compiled, so ticks are handled far more slowly. {advice}"
    return None
