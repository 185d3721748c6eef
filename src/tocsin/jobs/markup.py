"""The text of a description that may be HTML."""

from typing import Any

from lxml import etree
from lxml.html import defs

# Any other tag separates words.
_INLINE = defs.font_style_tags | defs.phrase_tags | {"a", "font", "span", "mark", "wbr", "bdi"}
_UNSHOWN = {"script", "style", "template"}


class _Reader:
    """Takes the parser's events, so no tree is built, however deep the nesting."""

    def __init__(self) -> None:
        self._pieces: list[str] = []
        self._unshown = 0

    def start(self, tag: str, _attributes: object) -> None:
        self._pass(tag, 1)

    def end(self, tag: str) -> None:
        self._pass(tag, -1)

    def data(self, text: str) -> None:
        if not self._unshown:
            self._pieces.append(text)

    def close(self) -> str:
        return "".join(self._pieces)

    def _pass(self, tag: str, depth: int) -> None:
        if tag in _UNSHOWN:
            self._unshown += depth
        if tag not in _INLINE:
            self._pieces.append(" ")


def plain_text(description: str) -> str:
    reader: Any = _Reader()  # lxml asks only for the events that a target has methods for
    parser = etree.HTMLParser(target=reader, encoding="utf-8", huge_tree=True)
    return str(etree.fromstring(b"<body>" + description.encode(errors="replace"), parser))
