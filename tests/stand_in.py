"""An encoder that needs no extra: the sum of a seeded random vector for each word."""

import zlib
from pathlib import Path

import numpy as np

from knocklib.text import encoder, network

SIZE = 24


def word_vector(word, seed):
    """The words `c0x1`, `c0x2`... of made_up.reviews mean the same to it, as "good" and "fine" do to a real one."""
    return np.random.default_rng([seed, zlib.crc32(word.partition("x")[0].encode())]).normal(size=SIZE)


class Network:
    def __init__(self):
        self.seed = 0
        self.encoded = []
        self.stops_after = None  # texts

    def vectors(self, texts):
        if texts is not encoder.PROBES:
            if self.stops_after is not None and len(self.encoded) >= self.stops_after:
                raise KeyboardInterrupt
            self.encoded += texts
        sums = np.array([sum(word_vector(word, self.seed) for word in ["", *text.split()]) for text in texts])
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)

    def in_a_new_process(self):
        """Forget whatever is only in memory."""
        encoder._load.cache_clear()
        self.encoded = []


def installed(monkeypatch):
    """For a fixture to yield from."""
    stand_in = Network()
    monkeypatch.setattr(network, "located", lambda name, revision=None: Path(f"revision{stand_in.seed}"))
    monkeypatch.setattr(network, "Network", lambda folder: stand_in)
    stand_in.in_a_new_process()
    yield stand_in
    stand_in.in_a_new_process()
