"""A real worker that is killed, with SIGKILL, as it comes to the function that is named."""

import os
import pkgutil
import signal
import sys

from tocsin.cli.main import main

owner, _, name = sys.argv[1].rpartition(".")
setattr(pkgutil.resolve_name(owner), name, lambda *_: os.kill(os.getpid(), signal.SIGKILL))
main(["worker", "sender"])
