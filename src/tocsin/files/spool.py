"""A list that is kept on disk, for what has to be gone through again and may not fit in memory."""

import os
import pickle
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Generic, TypeVar

import zstandard

from tocsin.errors import Unavailable

Item = TypeVar("Item")

_IN_MEMORY = 2**17  # bytes


class Spool(Generic[Item]):
    """Each item should be large. Pickle is safe here: only this process can reach the file."""

    def __init__(self, items: Iterable[Item] = ()) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY, prefix="tocsin-")  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self._offsets = [0]
        for item in items:
            self.append(item)

    def __len__(self) -> int:
        return len(self._offsets) - 1

    def __iter__(self) -> Iterator[Item]:
        return self.between(0, len(self))

    def between(self, start: int, end: int) -> Iterator[Item]:
        for index in range(start, end):
            size = self._offsets[index + 1] - self._file.seek(self._offsets[index])
            yield pickle.loads(zstandard.decompress(self._file.read(size)))

    def append(self, item: Item) -> None:
        data = zstandard.compress(pickle.dumps(item), 1)
        try:
            self._file.seek(0, os.SEEK_END)
            self._file.write(data)
            self._file.flush()
        except OSError as error:
            with suppress(OSError):
                self._file.close()  # which tries the write again
            cause = f"{tempfile.gettempdir()} can't be written: {error.strerror}."
            raise Unavailable("no_room", f"{cause} TMPDIR names another folder.") from None
        self._offsets.append(self._file.tell())
