"""Runs Cython and the C compiler, on every core, through a cache in the user's cache folder."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path

from tocsin.compiling import modules
from tocsin.compiling.compiler import Compiler, find_compiler
from tocsin.compiling.modules import PACKAGE, SHARED, SUFFIX

_KEEP_UNUSED_SEC = 30 * 86_400


def update(package: Path = PACKAGE, suffix: str = SUFFIX, extra_flags: Sequence[str] = ()) -> None:
    """Compiles in place, if anything has changed. Even a failure leaves no old code behind."""
    for path in modules.stale(package, suffix):
        path.unlink(missing_ok=True)
    if modules.missing(package, suffix):
        build(find_compiler(extra_flags), package, into=package, suffix=suffix)


def build(compiler: Compiler, package: Path, into: Path, suffix: str = SUFFIX) -> list[Path]:
    """Returns the compiled files, which are laid out under `into` as their sources are."""
    toolchain = version("cython"), compiler.identity(), suffix
    shared = package / f"{SHARED}.py"  # there is no such file: Cython has its source
    cache = _cache_folder()

    def build_one(source: Path) -> Path:
        name = modules.name_of(source, package)
        fingerprint = name if source == shared else modules.fingerprint(source, package)
        cached = cache / f"{source.stem}-{modules.digest(fingerprint, toolchain)}"
        with tempfile.TemporaryDirectory() as scratch:
            c_file, compiled = Path(scratch, f"{source.stem}.c"), Path(scratch, "compiled.so")
            try:
                shutil.copy(cached, compiled)
            except OSError:
                print(f"Compiling {name}\n", end="", file=sys.stderr)
                _translate(source, shared, c_file)
                with c_file.open("a") as file:
                    file.write(f'\nconst char tocsin_fingerprint[] = "{fingerprint}";\n')
                compiler.compile(c_file, compiled)
            with suppress(OSError):  # the home folder may be read-only
                _put(compiled, cached)
            return _put(compiled, into / source.relative_to(package).with_suffix(suffix))

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(build_one, [shared, *modules.sources(package)]))


def _translate(source: Path, shared: Path, c_file: Path) -> None:
    package = shared.parent
    name = modules.name_of(shared, package)
    if source == shared:
        arguments = [f"--generate-shared={c_file}", f"--module-name={name}"]
    else:
        # The path is relative, since tracebacks quote it.
        arguments = [f"--shared={name}", "-o", str(c_file), str(source.relative_to(package.parent))]
    cython = [sys.executable, "-P", "-m", "cython", "-I", ".", "-X", modules.DIRECTIVES]
    subprocess.run([*cython, *arguments], cwd=package.parent, check=True)


def _put(source: Path, target: Path) -> Path:
    """Replaces the file whole. Writing over it would crash a process that has it loaded."""
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f"{target.name}.{os.getpid()}.partial")
    shutil.copy(source, partial)
    return partial.replace(target)


def _cache_folder() -> Path:
    root = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    folder = Path(root, "tocsin", "compiled")
    with suppress(OSError):
        for path in folder.iterdir():
            if path.stat().st_mtime < time.time() - _KEEP_UNUSED_SEC:
                path.unlink()
    return folder
