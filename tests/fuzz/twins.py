"""Runs each input on the compiled kernel and on its source, which must agree."""

import sys
from importlib import import_module
from unittest.mock import patch

from tests.fuzz import targets
from tests.kernel import SourceFinder


class Twins:
    def __init__(self):
        self.uncompiled = _import_uncompiled("tests.fuzz.targets")

    def check(self, name, data):
        """Returns the outcome of the target with that name."""
        compiled, plain = (each.TARGETS[name](data) for each in (targets, self.uncompiled))
        # As text, so that -0.0 differs from 0.0, and 1 from 1.0.
        assert repr(compiled) == repr(plain), f"Compiled: {compiled}\nUncompiled: {plain}"
        return compiled


def _import_uncompiled(name):
    """A second copy of that module, with a copy of its own of all that it uses from Tocsin."""
    with patch.dict(sys.modules), patch.object(sys, "meta_path", [SourceFinder(), *sys.meta_path]):
        for loaded in [each for each in sys.modules if each.startswith(("tocsin", "tests.fuzz"))]:
            del sys.modules[loaded]
        return import_module(name)
