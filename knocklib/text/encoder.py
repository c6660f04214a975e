"""A frozen, pretrained encoder, which turns a text into a vector: what a model records of it, and its use."""

import base64
import functools
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from knocklib.base.messages import KnockError, progress
from knocklib.text import network

FAMILY = "vector"  # line `vector<TAB>i` of features.txt stands for number i of the vector
MOVED = "KNOCK_ENCODER"  # the variable that says where a model's encoder is now
PRECISION = np.dtype("<f2")  # finer than the encoder's own rounding, at half the usual size
PROBES = ("Not bad at all, I'd say!", "Where is my order of 3 May?", "很好吃, très bon")
# How far a probe's vector, of length 1, may lie from the recorded one. Rounding to bfloat16 moves a vector by
# about 0.01, and the vectors of unrelated texts lie 0.5 or more apart.
TOLERANCE = 0.05
BYTES_IN_A_BLOCK = 200_000  # several seconds of a CPU's work, which is all that an interruption loses
MOST_REMEMBERED_BYTES = 100_000_000


@dataclass(frozen=True)
class Encoder:
    """Plain strings, which go into JSON as they are. The network itself is loaded when a text needs it."""

    name: str  # on the model hub, or a folder's absolute path
    revision: str
    probed: str  # the vectors of PROBES, in base64

    def __post_init__(self) -> None:
        if not (isinstance(self.name, str) and isinstance(self.revision, str) and self.size > 0):
            raise ValueError("not an encoder")

    @property
    def probes(self) -> np.ndarray:
        return np.frombuffer(base64.b64decode(self.probed), PRECISION).reshape(len(PROBES), -1)

    @property
    def size(self) -> int:
        return self.probes.shape[1]

    def agrees_with(self, probes: np.ndarray) -> bool:
        """Whether an encoder with these probes is this one, but for rounding."""
        if probes.shape != self.probes.shape:
            return False
        return bool(np.linalg.norm(probes.astype(float) - self.probes, axis=1).max() <= TOLERANCE)

    def lines(self) -> list[str]:
        """The end of features.txt."""
        return [f"{FAMILY}\t{index}" for index in range(self.size)]

    def vectors(self, texts: Sequence[bytes]) -> np.ndarray:
        """(m, size) a vector for each text."""
        found = {text: vector for block in self.in_blocks(texts) for text, vector in zip(*block, strict=True)}
        return np.array([found[text] for text in texts], PRECISION).reshape(len(texts), self.size)

    def in_blocks(self, texts: Sequence[bytes]) -> Iterator[tuple[list[bytes], np.ndarray]]:
        """The distinct texts and their vectors, a block at a time. Texts of like length go together."""
        distinct = sorted(set(texts), key=lambda text: (len(text), text))
        numbers = np.cumsum([len(text) for text in distinct]) // BYTES_IN_A_BLOCK
        starts = np.unique(numbers, return_index=True)[1].tolist()
        blocks = [distinct[start:end] for start, end in zip(starts, [*starts[1:], None], strict=False)]
        for block in progress(blocks, "encoding", len(blocks)):
            yield block, self._checked().vectors(block)

    def _checked(self) -> "_Loaded":
        name, revision = (full_name(os.environ[MOVED]), None) if os.environ.get(MOVED) else (self.name, self.revision)
        if Path(name).is_absolute() and not Path(name).is_dir():
            raise KnockError(f"the encoder's folder {name} is missing; set {MOVED} to where it is now")
        loaded = _load(name, revision)
        if not self.agrees_with(loaded.probes):
            raise KnockError(
                f"the encoder {name} gives other vectors than it did when the features were made; "
                f"set {MOVED} to a copy of that one, or run knock72_features.py and knock73_train.py again"
            )
        return loaded


def full_name(name: str) -> str:
    """A folder's name means the same from any working directory."""
    return str(Path(name).resolve()) if os.path.isdir(name) else name


def named(name: str) -> Encoder:
    """The encoder in this folder, or of this name on the model hub, as it is today."""
    name = full_name(name)
    revision = network.revision_of(name)
    return Encoder(name, revision, base64.b64encode(_load(name, revision).probes.tobytes()).decode())


class _Loaded:
    """A network, and its latest answers: a program that cross-validates asks for the same texts again."""

    def __init__(self, name: str, revision: str | None) -> None:
        self.network = network.Network(network.located(name, revision))
        self.probes = self.network.vectors(PROBES).astype(PRECISION)
        self.remembered: dict[bytes, np.ndarray] = {}
        self.footprint = 0

    def vectors(self, texts: list[bytes]) -> np.ndarray:
        if self.footprint > MOST_REMEMBERED_BYTES:
            self.remembered, self.footprint = {}, 0
        remembered = self.remembered  # another thread may replace it
        if new := [text for text in texts if text not in remembered]:
            vectors = self.network.vectors([text.decode(errors="replace") for text in new]).astype(PRECISION)
            remembered.update(zip(new, vectors, strict=True))
            self.footprint += vectors.nbytes + sum(map(len, new))
        return np.array([remembered[text] for text in texts])


_load = functools.lru_cache(maxsize=2)(_Loaded)  # step 75 compares two models
