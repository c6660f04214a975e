"""features.txt and features.json: everything that turns a text into a row of the matrix."""

import codecs
import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from knocklib.base import files, parallel, sparse
from knocklib.base.messages import KnockError, note
from knocklib.formats import bundle
from knocklib.text import tokens, vocabulary
from knocklib.text.families import FAMILIES, Speller, listed_in
from knocklib.text.vocabulary import Level, Vocabulary

STEP = "knock72_features.py"
FORMAT = 1
MOST_BYTES_OF_WORDS = 20_000_000  # an endless stream of new words must not fill the memory


@dataclass(frozen=True)
class Features:
    settings: dict[str, Any]  # step 72's parameters in effect
    stop_words: frozenset[str]
    vocabulary: Vocabulary
    digest: str  # of features.txt, the settings and the stop words
    edited: bool  # whether features.txt differs from what step 72 wrote
    _reader: list[tuple[tokens.Tokeniser, Speller]] = field(default_factory=list, repr=False, compare=False)

    def matrix(self, texts: Sequence[bytes], counts: bool) -> sparse.Matrix:
        return sparse.stacked(parallel.each(lambda block: self.block_matrix(block, counts), tokens.in_blocks(texts)))

    def block_matrix(self, texts: Sequence[bytes], counts: bool) -> sparse.Matrix:
        if not self._reader or self._reader[0][0].footprint > MOST_BYTES_OF_WORDS:
            fresh = tokens.Tokeniser(self.settings["recipe"], self.stop_words)
            numbers, negation = self.vocabulary.term_numbers, "negated" in listed_in(str(self.settings.get("families")))
            self._reader[:] = [(fresh, Speller(fresh.words, numbers, self.vocabulary.levels, negation))]
        tokeniser, speller = self._reader[0]
        searches = vocabulary.searches_of(speller.streams(tokeniser.tokenise(texts)), self.vocabulary.radix)
        return self.vocabulary.matrix(searches, len(texts), counts)

    def packed(self) -> tuple[dict[str, Any], list[np.ndarray]]:
        """A header and arrays for `bundle.write`."""
        header = {
            "settings": self.settings,
            "stop_words": sorted(self.stop_words),
            "digest": self.digest,
            "edited": self.edited,
            "levels": [family for family, _, _ in self.vocabulary.walk()],
        }
        terms = bundle.from_text("\n".join([*self.vocabulary.terms, ""]))
        return header, [terms, *(array for _, _, level in self.vocabulary.walk() for array in level)]


def unpacked(header: dict[str, Any], arrays: list[np.ndarray]) -> Features:
    """Undo `Features.packed`. The file may come from anywhere, so nothing in it is taken on trust."""
    terms = bundle.as_text(arrays[0]).split("\n")[:-1]
    levels: dict[str, list[Level]] = {}
    for family, keys, columns in zip(header["levels"], arrays[1::2], arrays[2::2], strict=True):
        shorter = levels.setdefault(family, [])
        limit = (len(terms) + 1) * (len(shorter[-1].keys) if shorter else 1)
        is_level = keys.dtype == np.int64 and columns.dtype == np.int32 and keys.shape == columns.shape == (len(keys),)
        if not (family in FAMILIES and is_level and 0 <= keys.min() <= keys.max() == keys[-1] < limit):
            raise ValueError("not a level of n-grams")
        shorter.append(Level(keys, columns))
    found = Vocabulary(terms, levels)
    if any(not -1 <= level.columns.min() <= level.columns.max() < found.size for _, _, level in found.walk()):
        raise ValueError("a column is out of range")
    settings, stop_words = _text_settings(header)
    return Features(settings, stop_words, found, str(header["digest"]), bool(header["edited"]))


def _text_settings(header: dict[str, Any]) -> tuple[dict[str, Any], frozenset[str]]:
    if header["settings"]["recipe"] not in tokens.RULES or not 0 < header["settings"].get("min_count", 1) < 2**31:
        raise ValueError("not step 72's settings")
    return dict(header["settings"]), frozenset(map(str, header["stop_words"]))


@dataclass(frozen=True)
class FeatureFiles:
    """The two files as they stand. Parsing features.txt is slow, and often not needed."""

    path: Path
    text: bytes
    text_digest: str
    settings: dict[str, Any]
    stop_words: frozenset[str]
    written_digest: str  # of the features.txt that step 72 wrote
    corpus_digest: str  # of the sentiment.txt that step 72 read

    @property
    def digest(self) -> str:
        return files.digest(json.dumps([self.text_digest, self.settings, sorted(self.stop_words)]).encode())

    def with_vocabulary(self, found: Vocabulary) -> Features:
        return Features(self.settings, self.stop_words, found, self.digest, self.text_digest != self.written_digest)

    def parsed(self) -> Features:
        try:
            found = vocabulary.from_text(b"\n".join(self.text.removeprefix(codecs.BOM_UTF8).splitlines()).decode())
        except UnicodeDecodeError:
            raise KnockError(f"{self.path} is not UTF-8; save it as UTF-8, or run {STEP}") from None
        except vocabulary.BadName as error:
            raise KnockError(f"{self.path}, {error}; mend the line, or run {STEP}") from None
        if found.size == 0 or b"\0" in self.text:
            raise KnockError(f"{self.path} is damaged; run {STEP}")
        return self.with_vocabulary(found)


def write(
    folder: Path, found: Vocabulary, settings: dict[str, Any], stop_words: frozenset[str], corpus_digest: str
) -> Features:
    _keep_edited(folder)
    text = found.as_text()
    text_digest = files.digest(text)
    header = {"format": FORMAT, "settings": settings, "stop_words": sorted(stop_words)}
    description = json.dumps(header | {"features": text_digest, "corpus": corpus_digest}, indent=1, ensure_ascii=False)
    files.write_pair(folder / "features.txt", text, folder / "features.json", f"{description}\n".encode())
    return _described(folder, text, text_digest, description.encode()).with_vocabulary(found)


def _keep_edited(folder: Path) -> None:
    """Before step 72 replaces a features.txt that the user has edited, save a copy."""
    try:
        stored = read(folder)
    except KnockError:
        return
    if stored.text_digest != stored.written_digest:
        with files.replacing(folder / "features.edited.txt") as file:
            file.write(stored.text)
        note(f"note: your edited features.txt is replaced; a copy is in {folder / 'features.edited.txt'}")


def read(folder: Path) -> FeatureFiles:
    with files.locked(folder):
        text = files.read_output_of(STEP, folder / "features.txt")
        description = files.read_output_of(STEP, folder / "features.json")
    return _described(folder, text, files.digest(text), description)


def _described(folder: Path, text: bytes, text_digest: str, description: bytes) -> FeatureFiles:
    try:
        header = json.loads(description)
        if header["format"] != FORMAT:
            raise ValueError("another format")
        settings, stop_words = _text_settings(header)
        path = folder / "features.txt"
        return FeatureFiles(path, text, text_digest, settings, stop_words, header["features"], header["corpus"])
    except bundle.DAMAGE:
        raise KnockError(f"{folder / 'features.json'} is damaged; run {STEP}") from None


def read_stop_words(folder: Path) -> frozenset[str]:
    path = folder / "stopwords.txt"
    try:
        return frozenset(files.read_output_of("knock71_stopwords.py", path).decode("utf-8-sig").lower().split())
    except UnicodeDecodeError:
        raise KnockError(f"{path} is not UTF-8; save it as UTF-8, or run knock71_stopwords.py") from None


def read_tutorial(folder: Path) -> Features:
    """The tutorial's own features.txt, which has no features.json."""
    path = folder / "features.txt"
    text = files.read_output_of(STEP, path)
    digest = files.digest(text)
    return FeatureFiles(path, text, digest, {"recipe": "knock"}, read_stop_words(folder), digest, "").parsed()
