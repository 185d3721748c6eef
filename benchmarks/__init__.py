"""Benchmarks. Each starts its own servers: `python -m benchmarks NAME`."""

import sys

from tocsin.compiling import building, compiler

try:
    building.update()  # before anything imports the kernel, which may have been edited
except compiler.CannotCompile as error:
    print(error.warning(), file=sys.stderr)
