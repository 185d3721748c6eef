"""Compiles the kernel with Cython, and tells whether it is compiled.

A module `X.py` is compiled if `X.pxd` lies beside it. The result goes beside them too, where Python
imports it in place of the source. So after an edit or a `git pull`, the old code would go on
running. To catch that, each compiled file holds a fingerprint of the source that it was made from.

This runs before Tocsin's dependencies are installed, so it imports only the standard library.
"""
