"""features.txt and features.json, and the same features as a model or the cache holds them."""

import codecs
import json
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from knocklib.base import arrays, files
from knocklib.base.messages import KnockError
from knocklib.formats import bundle, feature_lines
from knocklib.formats import folder as shared
from knocklib.text import probes, settings
from knocklib.text.encoder import Encoder
from knocklib.text.families import FAMILIES, WORDS
from knocklib.text.features import Features
from knocklib.text.settings import Flags, Settings
from knocklib.text.vocabulary import Level, Vocabulary

STEP = "knock72_features.py"
FORMAT = 2
# What a features.txt without features.json means.
TUTORIAL = {"recipe": "knock", "ngrams": 1, "min_count": 6, "stopwords": True, "families": WORDS}


def packed(chosen: Features) -> tuple[dict[str, Any], list[np.ndarray]]:
    """A header and arrays for `bundle.write`."""
    header = _header_of(chosen) | {
        "probed": chosen.probed,
        "digest": chosen.digest,
        "edited": chosen.edited,
        "levels": [family for family, _, _ in chosen.vocabulary.walk()],
    }
    terms = bundle.from_text("\n".join([*chosen.vocabulary.terms, ""]))
    parts = [terms]
    for _, _, (keys, columns) in chosen.vocabulary.walk():
        key_type = arrays.narrowest(int(keys[-1]) + 1)  # the keys are sorted, and most fit 32 bits
        parts += [keys.astype(key_type), columns]
    return header, parts


def unpacked(header: dict[str, Any], parts: list[np.ndarray]) -> Features:
    """Undo `packed`. The file may come from anywhere, so nothing in it is taken on trust."""
    terms = bundle.as_text(parts[0]).split("\n")[:-1]
    levels: dict[str, list[Level]] = {}
    for family, keys, columns in zip(header["levels"], parts[1::2], parts[2::2], strict=True):
        shorter = levels.setdefault(family, [])
        limit = (len(terms) + 1) * (len(shorter[-1].keys) if shorter else 1)
        has_types = keys.dtype in (np.int32, np.int64) and columns.dtype == np.int32
        is_level = has_types and keys.shape == columns.shape == (len(keys),)
        if not (family in FAMILIES and is_level and 0 <= keys.min() <= keys.max() == keys[-1] < limit):
            raise ValueError("not a level of n-grams")
        shorter.append(Level(keys.astype(np.int64, copy=False), columns))
    found = Vocabulary(terms, levels)
    if any(not -1 <= level.columns.min() <= level.columns.max() < found.size for _, _, level in found.walk()):
        raise ValueError("a column is out of range")
    in_effect, asked, stop_words, encoder = _read_header(header)
    edited = bool(header["edited"])
    return Features(found, in_effect, asked, stop_words, header.get("probed"), header["digest"], edited, encoder)


def _header_of(chosen: Features) -> dict[str, Any]:
    header = {"settings": chosen.settings.as_flags(), "asked": chosen.asked, "stop_words": sorted(chosen.stop_words)}
    return header | {"encoder": asdict(chosen.encoder)} if chosen.encoder else header


def _read_header(header: dict[str, Any]) -> tuple[Settings, Flags, frozenset[str], Encoder | None]:
    in_effect = settings.from_flags(header["settings"])
    asked = dict(header.get("asked", in_effect.as_flags()))  # format 1 does not tell the two apart
    encoder = Encoder(**header["encoder"]) if in_effect.encoder else None
    return in_effect, asked, frozenset(map(str, header["stop_words"])), encoder


@dataclass(frozen=True)
class FeatureFiles:
    """The two files as they stand. Parsing features.txt is slow, and often not needed."""

    path: Path
    text: bytes
    header: dict[str, Any]  # features.json
    digest: str  # of both
    edited: bool  # whether features.txt differs from what step 72 wrote
    corpus_digest: str  # of the sentiment.txt that step 72 read

    def parsed(self) -> Features:
        in_effect, asked, stop_words, encoder = _read_header(self.header)
        lines = self.text.removeprefix(codecs.BOM_UTF8).splitlines()
        if encoder:
            lines = self._above_the_vector(lines, encoder)
        try:
            found = feature_lines.parsed(b"\n".join(lines).decode())
        except UnicodeDecodeError:
            raise KnockError(f"{self.path} is not UTF-8; save it as UTF-8, or run {STEP}") from None
        except feature_lines.BadLine as error:
            raise KnockError(f"{self.path}, {error}; mend the line, or run {STEP}") from None
        if found.size == 0 or b"\0" in self.text:
            raise KnockError(f"{self.path} is damaged; run {STEP}")
        probed = probes.digest(in_effect, stop_words)
        return Features(found, in_effect, asked, stop_words, probed, self.digest, self.edited, encoder)

    def _above_the_vector(self, lines: list[bytes], encoder: Encoder) -> list[bytes]:
        ending = [line.encode() for line in encoder.lines()]
        while lines and not lines[-1].strip():
            lines = lines[:-1]
        if lines[-len(ending) :] != ending:
            raise KnockError(
                f"{self.path} must end with the encoder's {len(ending)} `vector` lines, in order; "
                f"edit only the lines above them, or run {STEP}"
            )
        return lines[: -len(ending)]


def write(folder: Path, chosen: Features, corpus_digest: str) -> Features:
    """Returns the same features, with the files' digest."""
    text = chosen.vocabulary.as_text() + "".join(f"{line}\n" for line in chosen.vector_lines).encode()
    text_digest = files.digest(text)
    header = {"format": FORMAT, **_header_of(chosen), "features": text_digest, "corpus": corpus_digest}
    description = json.dumps(header, indent=1, ensure_ascii=False)
    shared.write(folder, {"features.txt": text, "features.json": f"{description}\n".encode()})
    return replace(chosen, digest=_digest(text_digest, header))


def _digest(text_digest: str, header: dict[str, Any]) -> str:
    facts = [text_digest, header["settings"], sorted(header["stop_words"])]
    if "encoder" in header:
        facts.append(header["encoder"])
    return files.digest(json.dumps(facts).encode())


def read(folder: Path) -> FeatureFiles:
    with files.locked(folder):
        text = files.read_output_of(STEP, folder / "features.txt")
        description = files.read_output_of(STEP, folder / "features.json")
    text_digest = files.digest(text)
    try:
        header = json.loads(description)
        if header["format"] not in (1, FORMAT):
            raise ValueError("another format")
        _read_header(header)
        edited = text_digest != header["features"]
        return FeatureFiles(
            folder / "features.txt", text, header, _digest(text_digest, header), edited, header["corpus"]
        )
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
    try:
        text.decode()
    except UnicodeDecodeError:  # as the tutorial itself writes it
        text = text.decode("cp1252", errors="replace").encode()
    header = {"settings": TUTORIAL, "asked": TUTORIAL, "stop_words": read_stop_words(folder)}
    return FeatureFiles(path, text, header, _digest(files.digest(text), header), False, "").parsed()
