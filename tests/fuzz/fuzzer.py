"""The process that libFuzzer runs in. `__main__.py` starts it, under AddressSanitizer.

No Python is instrumented, so all the coverage is the compiled kernel's. With none, libFuzzer fails.
"""

import sys
from functools import partial

import atheris

from tests.fuzz.twins import Twins

if __name__ == "__main__":
    target = sys.argv.pop(1)
    atheris.Setup(sys.argv, partial(Twins().check, target))
    atheris.Fuzz()
