"""The workers as deployed: `python -m workers [ROLE]...`. With none, one process runs them all."""

import sys

from tocsin.cli.main import main

main(["worker", *(sys.argv[1:] or ["all"])])
