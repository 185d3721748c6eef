"""Compiles this Tocsin's kernel in place, if it is not up to date. `CC` chooses the compiler."""

import argparse
import shlex
import subprocess
import sys

from tocsin.compiling import building, compiler, modules


def main() -> None:
    parser = argparse.ArgumentParser("python -m tocsin.compiling", description=__doc__)
    parser.add_argument("--check", action="store_true", help="only exit with 1 if it is not")
    parser.add_argument("--fetch", action="store_true", help="pip install a compiler, if need be")
    parser.add_argument("--optional", action="store_true", help="succeed if this machine can't")
    parser.add_argument("--cflags", type=shlex.split, default=[], help="more for the compiler")
    parser.add_argument("--suffix", default=modules.SUFFIX, help="when compiling for elsewhere")
    options = parser.parse_args()

    if (problem := modules.problem(suffix=options.suffix)) is None:
        return
    if options.check:
        sys.exit(f"Tocsin's kernel: {problem}")
    if options.fetch and (needed := compiler.requirements()):
        print("There is no C compiler, so installing ziglang", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "pip", "install", "--quiet", *needed], check=False)
    try:
        building.update(suffix=options.suffix, extra_flags=options.cflags)
    except compiler.CannotCompile as error:
        print(error.warning(), file=sys.stderr)
        sys.exit(0 if options.optional else 1)
    except subprocess.CalledProcessError:
        sys.exit("The kernel doesn't compile. The compiler's own message is above.")


if __name__ == "__main__":
    main()
