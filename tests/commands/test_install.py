"""Tocsin installed away from the checkout. Its dependencies are borrowed from this environment."""

import shutil
import sys
import sysconfig
from pathlib import Path

import pytest

from tests.commands.processes import CHECKOUT, environment, run, started
from tests.harness import on

SOURCES = ["src", "lua", "pyproject.toml", "hatch_build.py", "README.md", "LICENSE", ".gitignore"]


def succeed(*command, **options):
    result = run(*command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def wheel_from_an_sdist(folder):
    succeed(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, CHECKOUT)
    return next(folder.glob("*.whl"))


def git_url(folder):
    if shutil.which("git") is None:
        pytest.skip("git is not installed")
    git = ["git", f"--git-dir={folder}/.git", "-c", "user.name=test", "-c", "user.email=test@test"]
    succeed("git", "init", folder)
    succeed(*git, f"--work-tree={CHECKOUT}", "add", *SOURCES, cwd=CHECKOUT)
    succeed(*git, "commit", "--no-gpg-sign", "--message", "The working tree")
    return f"git+{folder.as_uri()}"


@on("embedded")
@pytest.mark.usefixtures("c_compiler")
@pytest.mark.quick_cases(1)
@pytest.mark.parametrize(
    ("package", "can_compile"), [(git_url, True), (wheel_from_an_sdist, True), (git_url, False)]
)
def test_replay_and_serve_work(settings, tmp_path, monkeypatch, package, can_compile):
    if not can_compile:
        monkeypatch.setenv("CC", "false")
    monkeypatch.delenv("PYTHONPATH", raising=False)  # which might lead back to the checkout
    venv, site = tmp_path / "venv", sysconfig.get_path("purelib")
    succeed(sys.executable, "-m", "venv", "--without-pip", venv)
    own_site = Path(sysconfig.get_path("purelib", "venv", {"base": venv}))
    (own_site / "borrowed.pth").write_text(site)  # which leaves out the checkout's own .pth
    install = ["-m", "pip", "install", "--no-deps", "--no-build-isolation", "--ignore-installed"]
    succeed(venv / "bin/python", *install, "--no-index", package(tmp_path / "package"))

    options = {"cwd": tmp_path, "env": environment(settings)}
    where = succeed(venv / "bin/python", "-c", "import tocsin; print(tocsin.__file__)", **options)
    assert where.startswith(str(own_site))
    assert sorted(path.name.split("-")[0] for path in own_site.glob("*/")) == ["tocsin"] * 2

    kernel = "ok    kernel: compiled" if can_compile else "note  kernel: It is not compiled"
    assert kernel in succeed(venv / "bin/tocsin", "doctor", **options)
    is_compiled = "import sys, tocsin.prices.kernel.frames; print('cython' not in sys.modules)"
    assert succeed(venv / "bin/python", "-c", is_compiled, **options) == f"{can_compile}\n"

    replay = ["replay", "-", "--symbol", "A", "--above", "2"]
    assert "above-2" in succeed(venv / "bin/tocsin", *replay, input="price\n1\n3\n", **options)
    with started(venv / "bin/tocsin", "serve", "--port", "0", **options) as server:
        api = server.api()
        api.send(249)
        api.alert("above", 250)
        api.send(251)
        assert api.fired_prices() == ["251"]
        assert ("It is not compiled" in server.output) != can_compile
