"""Imports what a command needs, which is most of a short command's time."""

import gc
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import click


@contextmanager
def importing() -> Iterator[None]:
    """Imports make many objects, and nearly all last. So the garbage collector is kept off them."""
    before = len(sys.modules)
    gc.disable()
    try:
        yield
    except Exception:
        from tocsin.compiling import modules

        if modules.stale():  # as after a `git pull`, and then the likely cause
            raise click.ClickException(f"The kernel: {modules.problem()}") from None
        raise
    finally:
        if len(sys.modules) > before:
            gc.freeze()
        gc.enable()
