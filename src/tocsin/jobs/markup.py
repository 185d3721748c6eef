"""The text of a description that may be HTML."""

import re
from typing import Any

from lxml import etree
from lxml.html import defs

# Any other tag separates words.
_INLINE = defs.font_style_tags | defs.phrase_tags | {"a", "font", "span", "mark", "wbr", "bdi"}
_UNSHOWN = {"script", "style", "template"}
# In plain text such as `x<y`, a parser would take all the rest for a tag.
_OPENS_NO_TAG = re.compile(r"<(?!!--|[^<>]*>)")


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
    html = f"<body>{_OPENS_NO_TAG.sub('&lt;', description)}"
    return str(etree.fromstring(html.encode(errors="replace"), parser))
