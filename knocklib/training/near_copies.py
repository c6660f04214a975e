"""Find the texts that are all but equal, so that a split can keep them on one side."""

import re
import string
from collections.abc import Sequence

import numpy as np

from knocklib.formats import corpus

INCIDENTAL = re.compile(rb"^rt |@\w+|https?://\S+|\d+")
NOT_WORDING = (string.punctuation + string.whitespace).encode()
LONG = 400


def groups(texts: Sequence[bytes]) -> np.ndarray:
    """(m,) a 64-bit id for each text, equal for near-copies. It comes from the content, not the rows' order."""
    return corpus.text_ids([_wording(text) if len(text) < LONG else text for text in texts])


def _wording(text: bytes) -> bytes:
    return INCIDENTAL.sub(b"", text.lower()).translate(None, NOT_WORDING) or text
