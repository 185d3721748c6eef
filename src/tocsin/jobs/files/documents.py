"""Reads the JSON in a file: a value a line, values spread over lines, or a page's scripts."""

import io
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import dropwhile
from pathlib import Path
from typing import Any, TextIO

from lxml import etree

from tocsin.errors import Invalid
from tocsin.files.lines import MAX_LINE_LENGTH, Watch, open_text
from tocsin.text import parse_json

MAX_DOCUMENT_LENGTH = 30_000_000  # one value, or one page, is held in memory

_TOO_LONG = (
    f"A JSON value or a page may have up to {MAX_DOCUMENT_LENGTH:,} characters. "
    "JSON Lines, a posting a line, may be of any length."
)
_PAGE = re.compile(r"\s*<[!?a-zA-Z]")
_JSON = re.compile(r"\s*(\{|\[\s*([{\]]|$))")
_SPREAD = re.compile(r"\s*(\[|\{(.*[,\[{])?\s*$)")


def opens_document(line: str) -> bool:
    """Whether a text that starts so is a page, an array, or an object that goes on below."""
    return bool(_PAGE.match(line) or (_JSON.match(line) and _SPREAD.match(line)))


@dataclass
class Documents:
    path: Path
    label: str

    def head(self) -> str:
        with open_text(self.path, self.label, None) as text:
            return text.read(MAX_LINE_LENGTH)

    def values(self, watch: Watch | None = None) -> Iterator[tuple[int, str, Any]]:
        """Each, with the line or script at which it starts, as a number and in words."""
        is_page = _PAGE.match(self.head())
        with open_text(self.path, self.label, watch) as text:
            for number, document in self._scripts(text) if is_page else self._pieces(text):
                place = f"JSON-LD script {number}" if is_page else f"line {number}"
                try:
                    yield number, place, parse_json(document)
                except Invalid as error:
                    raise self.fault(error, place) from None

    def fault(self, cause: object, place: str | None = None) -> Invalid:
        return Invalid("invalid_file", str(cause), ", ".join(filter(None, (self.label, place))))

    def _pieces(self, text: TextIO) -> Iterator[tuple[int, str]]:
        lines = enumerate(iter(lambda: text.readline(MAX_DOCUMENT_LENGTH + 1), ""), 1)
        piece, start, has_closed = io.StringIO(), 0, False
        for number, line in dropwhile(lambda pair: _is_title(pair[1]), lines):
            if marks := line.strip():
                # Within a value, only these can follow a closing bracket.
                if has_closed and marks[0] not in ",]}":
                    yield start, piece.getvalue().rstrip()
                    piece, start = io.StringIO(), 0
                start, has_closed = start or number, marks[-1] in "]}"
            piece.write(line)
            if piece.tell() > MAX_DOCUMENT_LENGTH:
                raise self.fault(_TOO_LONG, f"line {start}")
        if start:
            yield start, piece.getvalue().rstrip()

    def _scripts(self, text: TextIO) -> Iterator[tuple[int, str]]:
        page = text.read(MAX_DOCUMENT_LENGTH + 1)
        if len(page) > MAX_DOCUMENT_LENGTH:
            raise self.fault(_TOO_LONG)
        finder: Any = _Scripts()
        etree.fromstring(
            page.encode(), etree.HTMLParser(target=finder, encoding="utf-8", huge_tree=True)
        )
        scripts = [script for pieces in finder.found if (script := "".join(pieces).strip())]
        if not scripts:
            raise self.fault("It is a page with no application/ld+json script, and so no posting.")
        for number, script in enumerate(scripts, 1):
            # Templates leave line breaks inside strings, and search engines let them.
            yield number, re.sub(r"[\n\t]", " ", script)


def starts_json(line: str) -> bool:
    return bool(_PAGE.match(line) or _JSON.match(line))


def _is_title(line: str) -> bool:
    return not (_JSON.match(line) or "{" in line or "}" in line)


class _Scripts:
    """Takes the parser's events, so no tree is built."""

    def __init__(self) -> None:
        self.found: list[list[str]] = []
        self._is_inside = False

    def start(self, tag: str, attributes: Mapping[str, str]) -> None:
        self._is_inside = tag == "script" and "ld+json" in attributes.get("type", "").lower()
        if self._is_inside:
            self.found.append([])

    def end(self, _tag: str) -> None:
        self._is_inside = False

    def data(self, text: str) -> None:
        if self._is_inside:
            self.found[-1].append(text)

    def close(self) -> None:
        pass
