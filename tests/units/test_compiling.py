"""Compiling in place, on a Tocsin whose kernel is one small module."""

import os
import shutil
import sys

import pytest

from tests.commands.processes import run
from tests.releases.history import unpack
from tocsin.compiling import compiler, modules

pytestmark = pytest.mark.usefixtures("c_compiler")

SOURCE = """
import cython

def answer(large: float = 1e17, small: float = 1.0):
    return cython.compiled, (large + small) - large + {}
"""


@pytest.fixture
def package(tmp_path):
    folder = tmp_path / "src/tocsin"
    shutil.copytree(modules.PACKAGE / "compiling", folder / "compiling")
    (folder / "__init__.py").touch()
    (folder / "c_types.py").touch()
    (folder / "c_types.pxd").write_text("ctypedef long i64")
    (folder / "sums.pxd").write_text("from tocsin.c_types cimport *")
    (folder / "sums.py").write_text(SOURCE.format(1))
    return folder


@pytest.fixture
def compiled(package):
    assert compiling(package).returncode == 0
    return package


def python(package, *words, **variables):
    variables["PYTHONPATH"] = str(package.parent)
    return run(sys.executable, "-B", *words, env=os.environ | variables)


def compiling(package, *options, **variables):
    return python(package, "-m", "tocsin.compiling", *options, **variables)


def answer(package):
    return python(package, "-c", "from tocsin.sums import answer; print(*answer())").stdout.strip()


def test_an_edit_is_noticed_and_compiled(compiled):
    assert (modules.problem(compiled), answer(compiled)) == (None, "True 1.0")
    (compiled / "sums.py").write_text(SOURCE.format(2))
    checked = compiling(compiled, "--check")
    assert (checked.returncode, answer(compiled)) == (1, "True 1.0")
    assert "the source of sums changed" in checked.stderr
    compiling(compiled)
    assert (modules.problem(compiled), answer(compiled)) == (None, "True 2.0")


@pytest.mark.parametrize("name", ["sums.pxd", "c_types.pxd"])
def test_a_change_of_declarations_is_noticed(compiled, name):
    (compiled / name).write_text("ctypedef int i64")
    assert modules.stale(compiled) == [compiled / f"sums{modules.SUFFIX}"]


def test_a_module_that_is_no_longer_compiled_runs_from_its_source(compiled):
    (compiled / "sums.pxd").unlink()
    assert (compiling(compiled).returncode, answer(compiled)) == (0, "False 1.0")


@pytest.mark.full_tier
def test_a_source_that_does_not_compile_is_an_error_and_leaves_no_old_code(compiled):
    (compiled / "sums.pxd").write_text("cdef nonsense")
    (compiled / "sums.py").write_text(SOURCE.format("unknown"))
    assert compiling(compiled, "--optional").returncode == 1
    assert not (compiled / f"sums{modules.SUFFIX}").exists()


@pytest.mark.full_tier
def test_no_flag_makes_floats_inexact(package):
    compiling(package, "--cflags=-ffast-math")
    assert answer(package) == "True 1.0"  # in algebra, it would be 2


def test_a_machine_that_cannot_compile_says_so_and_runs_the_new_source(compiled):
    (compiled / "sums.py").write_text(SOURCE.format(2))
    optional = compiling(compiled, "--optional", CC="false")
    assert (optional.returncode, answer(compiled)) == (0, "False 2.0")
    assert "can't be compiled" in optional.stderr
    assert compiling(compiled, CC="false").returncode == 1


def test_zig_is_fetched_only_if_it_is_all_that_is_missing(monkeypatch, tmp_path):
    assert compiler.requirements() == []
    monkeypatch.delenv("CC", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(compiler, "_ZIG", ["zig"])  # this environment may have fetched it
    assert compiler.requirements() == [compiler.ZIG_REQUIREMENT]

    monkeypatch.setattr(compiler, "_HEADERS", tmp_path)
    assert compiler.requirements() == []
    with pytest.raises(compiler.CannotCompile, match="python3-dev"):
        compiler.find_compiler()


def test_another_commit_is_unpacked_with_its_own_kernel_compiled(package, tmp_path):
    git = ["git", "-C", tmp_path, "-c", "user.name=test", "-c", "user.email=test@test"]
    for words in (["init"], ["add", "src"], ["commit", "--no-gpg-sign", "--message", "Old"]):
        assert run(*git, *words).returncode == 0
    (package / "sums.py").write_text(SOURCE.format(2))
    (tmp_path / "old").mkdir()
    unpack("HEAD", tmp_path / "old", tmp_path)
    assert answer(tmp_path / "old/src/tocsin") == "True 1.0"
