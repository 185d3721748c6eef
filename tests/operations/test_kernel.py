"""What `tocsin doctor` says of the kernel."""

import sys

import pytest
from click.testing import CliRunner

from tests.harness import on
from tests.operations.reading import doctor
from tocsin.cli.main import main
from tocsin.compiling import modules

pytestmark = [on("embedded"), pytest.mark.usefixtures("c_compiler")]


def test_a_compiled_kernel_is_ok(settings):
    assert doctor(settings)[0] == "ok    kernel: compiled"


def test_one_that_is_not_compiled_is_noted(settings, monkeypatch):
    monkeypatch.setattr(modules, "missing", lambda *_: modules.sources())
    assert doctor(settings)[0].startswith("note  kernel: It is not compiled")


def test_one_compiled_from_other_source_is_a_failure(settings, monkeypatch):
    monkeypatch.setattr(modules, "fingerprint", lambda *_: "of a source that was edited")
    assert doctor(settings)[0].startswith("FAIL  kernel: Old code is running")


@pytest.mark.usefixtures("settings")
def test_a_command_that_old_code_keeps_from_loading_says_so(monkeypatch):
    monkeypatch.setitem(sys.modules, "tocsin.cli.doctor", None)  # so importing it fails
    assert isinstance(CliRunner().invoke(main, ["doctor"]).exception, ImportError)
    monkeypatch.setattr(modules, "fingerprint", lambda *_: "of a source that was edited")
    assert "Old code is running" in CliRunner().invoke(main, ["doctor"]).stderr
