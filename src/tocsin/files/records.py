"""The records of a CSV file. One may span lines, since a quoted cell may hold line breaks."""

import csv
from collections.abc import Iterator

from tocsin.files.lines import MAX_LINE_LENGTH, file_error


def csv_records(
    lines: Iterator[str], separator: str, label: str, lines_before: int
) -> Iterator[tuple[int, int, list[str]]]:
    """The number of each record's last line, its length and its cells. It may be a line long."""
    length, ended_at = 0, lines_before

    def counted() -> Iterator[str]:
        nonlocal length
        for line in lines:
            length += len(line)
            if length > MAX_LINE_LENGTH:
                cause = f"A row may have up to {MAX_LINE_LENGTH:,} characters."
                raise file_error(label, f"{cause} Is a quote left open?", ended_at + 1)
            yield line

    reader = csv.reader(counted(), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for cells in reader:
            ended_at = lines_before + reader.line_num
            yield ended_at, length, cells
            length = 0
    except csv.Error as error:
        line, cause = lines_before + reader.line_num, f"It is not valid CSV: {error}."
        if line > ended_at + 1:
            cause += f" Is a quote left open on line {ended_at + 1}?"
        raise file_error(label, cause, line) from None
