"""The workers as deployed: `python -m workers [ROLE]`. With no role, one process runs them all."""

import sys

from tocsin.cli.main import main

main(["worker", *(sys.argv[1:] or ["all"])])
