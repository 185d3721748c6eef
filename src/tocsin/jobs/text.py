"""Text analysis. Queries and postings both go through it, which is what makes them comparable."""

from functools import lru_cache
from unicodedata import normalize

import regex

# Scripts that put no space between words. Each letter counts as a word, so a word is a phrase.
# Korean has spaces, but joins its particles on.
_UNSPACED = (
    r"[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}"
    r"\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
)
_WORD = regex.compile(
    rf"""
      [a-z] (?: \+\+ | \# )  # c++ and f#
    | \.net (?! [a-z] )
    | [[\p{{L}}\p{{N}}]--{_UNSPACED}] [[\p{{L}}\p{{N}}\p{{M}}]--{_UNSPACED}]*
    | [\p{{L}}\p{{N}}] \p{{M}}*
    """,
    regex.VERSION1 | regex.VERBOSE,
)
_UNSEEN = regex.compile(r"\p{Default_Ignorable_Code_Point}+|(?<=\p{Latin})\p{Mn}+")
# What Unicode doesn't take apart. The two marks would become letters of the word before them.
_PLAINER = {
    "ø": "o",
    "ł": "l",
    "đ": "d",
    "ħ": "h",
    "\N{LATIN SMALL LETTER DOTLESS I}": "i",
    "æ": "ae",
    "œ": "oe",
    "♯": "#",
    "™": " ",
    "℠": " ",
}

_IRREGULAR = {
    "people": "person",
    "children": "child",
    "criteria": "criterion",
    "teeth": "tooth",
    "indices": "index",
    "matrices": "matrix",
    "curricula": "curriculum",
    "feet": "foot",
    "analyses": "analysis",
    "diagnoses": "diagnosis",
    "crises": "crisis",
    "theses": "thesis",
    "shelves": "shelf",
    "knives": "knife",
    "lives": "life",
    "midwives": "midwife",
    "gases": "gas",
    "lenses": "lens",
    "biases": "bias",
    "buses": "bus",
    "quizzes": "quiz",
    # Most words of three letters that end in s are no plurals: aws, ios, dns.
    "ads": "ad",
    "dbs": "db",
    "rns": "rn",
    "uis": "ui",
    "vms": "vm",
    "men": "man",
}
_NOT_PLURAL = {"news", "https", "canvas"}
# Endings that a singular and its plural may differ in, once the s is gone.
_ENDINGS = {
    "sse": "ss",
    "che": "ch",
    "she": "sh",
    "xe": "x",
    "oe": "o",
    "use": "u",
    "ie": "y",
    "men": "man",
}


def fold(text: str) -> str:
    """Without case, Latin accents, or characters that can't be seen."""
    text = text.casefold()
    if text.isascii():
        return text
    for letter, plainer in _PLAINER.items():
        text = text.replace(letter, plainer)
    return normalize("NFC", _UNSEEN.sub("", normalize("NFKD", normalize("NFKC", text).casefold())))


@lru_cache(2**14)
def label(text: str) -> str:
    """How a facet's value is compared."""
    return " ".join(fold(text).split())


def words(text: str) -> list[str]:
    return _WORD.findall(fold(text))


def stem(word: str) -> str:
    """The same for an English noun and its plural. It need not be a word itself.

    A full stemmer would go too far: to it, `international` is `intern`.
    """
    word = _IRREGULAR.get(word, word)
    if len(word) < 4 or word in _NOT_PLURAL:
        return word
    if word.endswith("s") and not word.endswith("ss"):
        word = word[:-1]
    for ending, shorter in _ENDINGS.items():
        if word.endswith(ending):
            stemmed = word.removesuffix(ending) + shorter
            return stemmed if len(stemmed) > 2 else word
    return word


def stems(text: str) -> str:
    """With a space on both sides of each, so that a word or a phrase is found as a substring."""
    pieces = [_known(piece) if len(piece) < 40 else _stems_in(piece) for piece in text.split()]
    return f" {''.join(pieces)}"


def _stems_in(piece: str) -> str:
    return "".join(f"{stem(word)} " for word in words(piece))


_known = lru_cache(2**17)(_stems_in)  # most of what stands between two spaces has been seen before
