"""Finds a C compiler that can build an extension for this Python."""

import os
import shlex
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tocsin.compiling.modules import EXACT_FLAGS

# A C compiler that pip can install. It takes 400 MB, so it is fetched only where there is no other.
ZIG_REQUIREMENT = "ziglang>=0.17,<0.18; sys_platform == 'linux' or sys_platform == 'darwin'"
# Left to itself, Zig uses every instruction of this processor, which the next one may lack.
_ZIG = (sys.executable, "-m", "ziglang", "cc", "-mcpu=baseline")

_HEADERS = Path(sysconfig.get_path("include"))
_LINKING = ("-undefined", "dynamic_lookup") if sys.platform == "darwin" else ()


class CannotCompile(Exception):
    """This machine lacks something. A mistake in the source is a `CalledProcessError` instead."""

    def warning(self) -> str:
        return f"Tocsin's kernel can't be compiled. It still works, but far more slowly. {self}"


class NoCompiler(CannotCompile):
    pass


@dataclass(frozen=True)
class Compiler:
    command: Sequence[str]
    extra_flags: Sequence[str] = ()

    def arguments(self) -> list[str]:
        usual = ["-shared", "-fPIC", "-O2", "-g0", "-DNDEBUG", *_LINKING]
        return [*self.command, *usual, *self.extra_flags, *EXACT_FLAGS]

    def compile(self, source: Path, target: Path, *, is_quiet: bool = False) -> None:
        # Debian keeps a part of Python's headers in the folder above, where Zig may not look.
        headers = ["-I", str(_HEADERS), "-idirafter", str(_HEADERS.parent)]
        command = [*self.arguments(), *headers, str(source), "-o", str(target)]
        subprocess.run(command, check=True, capture_output=is_quiet)

    def identity(self) -> object:
        """What decides its output. The path of the program doesn't."""
        version = subprocess.run([*self.command, "--version"], capture_output=True, check=True)
        return version.stdout.splitlines()[:1], self.arguments()[1:], sys.version


def find_compiler(extra_flags: Sequence[str] = ()) -> Compiler:
    """Takes `CC` if that is set. It tries each, since a Mac has a `cc` even with no compiler."""
    if not (_HEADERS / "Python.h").exists():
        raise CannotCompile(
            f"Python's headers are not in {_HEADERS}. Install them: on Debian and Ubuntu they are "
            "python3-dev, and on Fedora python3-devel."
        )
    chosen = shlex.split(os.environ.get("CC", ""))
    for command in [chosen] if chosen else [["cc"], ["gcc"], ["clang"], _ZIG]:
        if _works(compiler := Compiler(command, extra_flags)):
            return compiler
    if chosen:
        raise CannotCompile(f"CC is `{shlex.join(chosen)}`, which can't build a Python extension.")
    raise NoCompiler("There is no C compiler. Install one, such as with `pip install ziglang`.")


def requirements() -> list[str]:
    """What pip must install before this machine can compile."""
    try:
        find_compiler()
    except CannotCompile as error:
        return [ZIG_REQUIREMENT] if isinstance(error, NoCompiler) else []
    return []


def _works(compiler: Compiler) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        probe = Path(folder, "probe.c")
        probe.write_text("#include <Python.h>\n")
        try:
            compiler.compile(probe, probe.with_suffix(".so"), is_quiet=True)
        except (OSError, subprocess.CalledProcessError):
            return False
    return True
