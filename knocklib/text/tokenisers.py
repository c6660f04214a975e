"""The tokenisers: text in, a list of words out. Edit one, and training and prediction both follow.

What a tokeniser is given is a *piece* of a text, never a whole one: its record below says where texts are cut, and it
sees each distinct piece once, which is what makes it quick. So "Don't stop!" reaches `unicode_words` as "Don't",
"stop" and "!". To be given whole texts, cut nowhere: `UNICODE = Tokeniser(unicode_words)`.
"""

import functools
import re
import string
import unicodedata
from collections.abc import Callable
from typing import NamedTuple

UNSPACED_SCRIPTS = ("CJK", "IDEOGRAPHIC", "HIRAGANA", "KATAKANA", "THAI", "LAO", "KHMER", "MYANMAR")
OTHER_APOSTROPHE = re.compile("[’‘´ʼ]")
LOOSE_APOSTROPHE = re.compile(r"'(?:(?![^\s'])|(?<![^\s']'))")  # one that does not stand between two letters
LECTURE_MARK = re.compile(f"([{re.escape(string.punctuation)}“”¨«»®´·º½¾¿¡§£₤‘’])")
LINE_BREAK_TAGS = ("<br />", "<br/>", "<br>", "<BR />", "<BR/>", "<BR>")
STEMS_REMEMBERED = 65_536  # stemming is slow, and few corpora have more words


class Tokeniser(NamedTuple):
    words: Callable[[str], list[str]]
    spaces: str = ""  # ASCII characters that end a piece
    marks: str = ""  # ASCII characters that are a piece by themselves
    tags: tuple[str, ...] = ()  # HTML tags that count as a space
    ideographs: bool = False  # whether each Chinese character is a piece by itself


def unicode_words(text: str) -> list[str]:
    """Case-folded words with their inner apostrophes; each punctuation mark, emoji and CJK character alone."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", OTHER_APOSTROPHE.sub("'", text))
    text = text.casefold()
    if text.isascii() and text.isalnum():  # most pieces are one plain word
        return [text]
    return LOOSE_APOSTROPHE.sub(" ' ", text.translate(_SPACING)).split()


def lecture_words(text: str) -> list[str]:
    """Lower-cased, with each punctuation mark alone."""
    return " ".join(LECTURE_MARK.split(text.lower())).split()


def tutorial_words(text: str) -> list[str]:
    """Whatever stands between spaces, stripped, in its own case."""
    return [word.strip() for word in text.split(" ") if word.strip()]


UNICODE = Tokeniser(
    unicode_words, spaces=" \t", marks=string.punctuation.replace("'", ""), tags=LINE_BREAK_TAGS, ideographs=True
)
LECTURE = Tokeniser(lecture_words, spaces=string.whitespace, marks=string.punctuation)
TUTORIAL = Tokeniser(tutorial_words, spaces=" \t")


@functools.lru_cache(maxsize=STEMS_REMEMBERED)
def stem(word: str) -> str:
    # Not snowballstemmer.stemmer(): it hands over to any installed PyStemmer, whose stems may differ.
    from snowballstemmer.english_stemmer import EnglishStemmer

    return str(EnglishStemmer().stemWord(word))  # a stemmer has state, so threads must not share one


class _Spacing(dict[int, str]):
    """The table for `str.translate` that puts spaces round each character that is a word by itself."""

    def __missing__(self, code: int) -> str:
        char = chr(code)
        category = unicodedata.category(char)
        name = unicodedata.name(char, "")
        if category == "Cc" or char.isspace() or name == "ZERO WIDTH SPACE":
            spaced = " "
        elif category == "Cf" or name.startswith("VARIATION SELECTOR"):  # they only steer how text is drawn
            spaced = ""
        elif char == "'" or (category[0] in "LMN" and not name.startswith(UNSPACED_SCRIPTS)):
            spaced = char
        else:
            spaced = f" {char} "
        self[code] = spaced
        return spaced


_SPACING = _Spacing()
