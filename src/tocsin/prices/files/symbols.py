"""A symbol that is made of several columns: `--column symbol=SYMBOL+SERIES`."""

from collections.abc import Mapping

from tocsin.files.chunks import Chunk, Row, RowChunk


class JoinedSymbol:
    """Has each part read as a field of its own, and then joins their values with spaces."""

    def __init__(self, columns: Mapping[str, str]) -> None:
        parts = [part.strip() for part in columns.get("symbol", "").split("+")]
        headings = parts if len(parts) > 1 and all(parts) else []
        self.fields = [f"symbol part {number}" for number in range(2, len(headings) + 1)]
        self.columns = {**columns, **dict(zip(["symbol", *self.fields], headings, strict=False))}

    def joined(self, chunk: Chunk) -> Chunk:
        return (
            RowChunk(chunk.lines, list(map(self._joined, chunk.rows()))) if self.fields else chunk
        )

    def _joined(self, row: Row) -> Row:
        if parts := [str(row.pop(name)) for name in ("symbol", *self.fields) if name in row]:
            row["symbol"] = " ".join(parts)
        return row
