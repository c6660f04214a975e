"""The text path written again with strings and sets, one text at a time, for the vectorised one to match."""

import re
import string
import unicodedata
from collections import Counter

from snowballstemmer.english_stemmer import EnglishStemmer

from knocklib.text.families import NEGATIONS, SCOPE_ENDS
from knocklib.text.tokenisers import UNSPACED_SCRIPTS

NEGATION_REACH = 2
MARKS = ("<s>", "</s>")


def is_letter(char):
    return unicodedata.category(char)[0] in "LMN" and not unicodedata.name(char, "").startswith(UNSPACED_SCRIPTS)


def is_invisible(char):
    name = unicodedata.name(char, "")
    return (unicodedata.category(char) == "Cf" and name != "ZERO WIDTH SPACE") or name.startswith("VARIATION SEL")


def unicode_tokens(text):
    text = re.sub("<(br|BR)( /|/|)>", " ", text)
    text = "".join(f" {char} " if char in string.punctuation.replace("'", "") else char for char in text)
    text = unicodedata.normalize("NFKC", re.sub("[’‘´ʼ]", "'", text)).casefold()
    text = " " + "".join(char for char in text if not is_invisible(char)) + " "
    found, word = [], ""
    for i, char in enumerate(text):
        if is_letter(char) or (char == "'" and is_letter(text[i - 1]) and is_letter(text[i + 1])):
            word += char
            continue
        is_space = char.isspace() or char == "\u200b" or unicodedata.category(char) == "Cc"
        found += [word] * bool(word) + [char] * (not is_space)
        word = ""
    return ["<s>", *found, "</s>"]


def tokens(text, recipe, stop_words=()):
    text = re.sub("[\0\r\n]", " ", text)
    if recipe == "knock":
        words = [piece.strip() for piece in text.replace("\t", " ").split(" ") if piece.strip()]
    elif recipe == "lecture":
        marks = string.punctuation + "“”¨«»®´·º½¾¿¡§£₤‘’"
        words = "".join(f" {char} " if char in marks else char for char in text).lower().split()
    else:
        words = unicode_tokens(text)
    words = [word for word in words if word.lower() not in stop_words]
    return [stem for word in words if (stem := EnglishStemmer().stemWord(word))] if recipe == "knock" else words


def ngrams(words, *sizes):
    return [words[i : i + n] for n in sizes for i in range(len(words) - n + 1)]


def are_negated(words):
    left = 0
    for word in words:
        if word in NEGATIONS:
            left = 1 + NEGATION_REACH
        elif word in SCOPE_ENDS:
            left = 0
        yield left > 0
        left -= 1


def letters(words, size):
    framed = [f"[{word}]" for word in words if word not in MARKS and len(word) <= 40]
    return [[gram] for word in framed for gram in ngrams(word, size)]


def features(text, recipe, longest, families, stop_words=()):
    """Every occurrence of every feature, by its line in features.txt."""
    words = tokens(text, recipe, stop_words)
    marked = list(zip(words, are_negated(words) if "negated" in families else [False] * len(words), strict=True))

    def plain(part):
        return [word for word, is_negated in part if not is_negated]

    grams = {
        "words": ngrams(words, *range(1, longest + 1)),
        "first": ngrams(plain(marked[: len(words) // 10 + 2]), 1),
        "last": ngrams(plain(marked[-(len(words) // 5 + 2) :]), 1, 2),
        "negated": [[word] for word, is_negated in marked if is_negated],
        "opening": ngrams(plain(marked[:5]), 1),
        "prefix": [[word[:5]] for word in plain(marked)],
        "skip": [[a, b] for a, b in zip(plain(marked), plain(marked)[2:], strict=False)],
        **{f"char{size}": letters(plain(marked), size) for size in (3, 4)},
    }

    def tells(term):
        return len(term) > 1 or term in ("!", "?") if recipe == "knock" else term not in MARKS

    return [
        ("" if family == "words" else f"{family}\t") + " ".join(gram)
        for family in families
        for gram in grams[family]
        if any(map(tells, gram))
    ]


def chosen(rows, recipe, min_count, most, groups=None, rare_words=False, with_negated=False):
    rows = [[name for name in row if not name.startswith("negated\t")] for row in rows]
    if with_negated:  # counted as the word is
        rows = [row + [f"negated\t{name}" for name in row if len(name.split()) == 1] for row in rows]
    if recipe in ("best", "fast"):
        held = {(group, name) for group, row in zip(groups or range(len(rows)), rows, strict=True) for name in row}
        counts = Counter(name for _, name in held)
    else:
        counts = Counter(name for row in rows for name in row)

    def is_excused(name):
        term = name.split("\t")[-1]
        return rare_words and " " not in term and len(term) <= 40 and not any(map(str.isdecimal, term))

    frequent = [name for name, count in counts.items() if count >= min_count or is_excused(name)]
    return set(sorted(frequent, key=lambda name: (-counts[name], name))[:most])
