"""The kernel's types, as Python and mypy see them. `c_types.pxd` says what each is in C.

A module with a `.pxd` file beside it is compiled by Cython, and is still plain Python: it gives the
same results uncompiled, only far more slowly. It imports these names only if it is not compiled,
since its `.pxd` then provides them.

Loops read arrays through views, such as `array.data`. Uncompiled, those give Python's own numbers,
where numpy's would overflow. Compiled, every index is still checked, so a mistake raises
`IndexError` and can't touch other memory. Negative indexes don't count from the end.
"""

from typing import Any, TypeAlias

i64: TypeAlias = int
u64: TypeAlias = int

ByteView: TypeAlias = "bytes | bytearray | memoryview[int]"  # read only
ByteBuffer: TypeAlias = "bytearray | memoryview[int]"
IntView: TypeAlias = "memoryview[int]"
FloatView: TypeAlias = "memoryview[Any]"  # numpy types any array's `data` as holding ints
Uint32View: TypeAlias = "memoryview[int]"
Uint64View: TypeAlias = "memoryview[int]"
