"""result.txt, a row for each labelled text, and result.json, which says where those rows came from."""

import json
from collections.abc import Iterable
from pathlib import Path

from knocklib import files, labels
from knocklib.corpus import Corpus

FORMAT = 1
TRAINING, TEST, OUT_OF_FOLD = "training", "test", "out-of-fold"


def write(
    folder: Path, rows: Iterable[tuple[str, str, float]], classes: list[str], source: Corpus, kind: str, seen: int
) -> None:
    """Each row is (true, predicted, probability of predicted), in the order of `source`.

    `classes` are the model's, and `seen` counts the rows whose text the model was trained on.
    """
    spelled = labels.as_field
    content = "".join([f"{spelled(true)}\t{spelled(guess)}\t{chance!r}\n" for true, guess, chance in rows]).encode()
    description = {
        "format": FORMAT,
        "labels": classes,
        "positive": classes[1] if len(classes) == 2 else None,
        "file": str(source.path.resolve()),
        "file_digest": source.digest,
        "rows": kind,
        "seen_in_training": seen,
        "result_digest": files.digest(content),
    }
    files.write_pair(folder / "result.txt", content, folder / "result.json", json.dumps(description, indent=1).encode())
