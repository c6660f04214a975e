"""Step 77: score the labelled rows: accuracy, precision, recall, F1 and the confusion matrix.

Reads   result.txt, from step 76 or 78, and result.json if there is one
Prints  the scores; with --mistakes, also the rows that the model got wrong and was surest of
Example python knock77_score.py --mistakes 10
"""

import knocklib.start  # first, so that Ctrl-C during the other imports is quiet

import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from knocklib.base.messages import KnockError, note
from knocklib.cli import Checked, param, run_step, show_settings
from knocklib.formats import corpus, freshness, labels, results
from knocklib.formats.corpus import Corpus
from knocklib.formats.results import Results
from knocklib.formats.tasks import Task
from knocklib.scoring import choice, metrics, report


@dataclass(frozen=True)
class Params(Checked):
    file: Path | None = param(None, "the results (default: result.txt in --dir)", positional=True, metavar="FILE")
    mistakes: int | None = param(None, "list the N most confident mistakes", at_least=1, metavar="N")
    positive: str | None = param(None, "the label whose precision, recall and F1 come first", metavar="LABEL")
    json: bool = param(False, "print one JSON object")
    dir: Path = param(Path("data"), "the folder that the steps share")


LONGEST_TEXT_SHOWN = 200  # characters; --json gives the whole text


def confidence_in_mistakes(found: Results) -> np.ndarray:
    """(m,) how sure the model was of each row's mistake, or -1 if it made none.

    Of several labels, that is its surest: a label wrongly given, or one wrongly left out.
    """
    if found.task is Task.SEVERAL_LABELS:
        confidence = np.where(found.predicted, found.probability, 1 - found.probability)
        return np.max(confidence, axis=1, where=found.predicted != found.true, initial=-1)
    return np.where(found.is_right | (found.predicted == results.NO_ANSWER), -1, found.probability)


def surest_mistakes(found: Results, most: int, source: Corpus | None) -> list[dict[str, Any]]:
    confidence = confidence_in_mistakes(found)
    surest = np.argsort(-confidence, kind="stable")[:most]
    return [
        {
            "line": int(source.line_numbers[row]) if source else row + 1,
            "true": found.named(found.true[row]),
            "predicted": found.named(found.predicted[row]),
            "probability": float(confidence[row]),
            "text": source.texts[row].decode() if source else None,
        }
        for row in surest.tolist()
        if confidence[row] >= 0
    ]


def mistakes_as_text(mistakes: list[dict[str, Any]]) -> str:
    if not mistakes:
        return "no mistakes"
    rows = [["line", "true", "predicted", "probability", "text"]]
    for one in mistakes:
        text = one["text"] or ""
        if len(text) > LONGEST_TEXT_SHOWN:
            text = text[:LONGEST_TEXT_SHOWN] + "..."
        names = [name if isinstance(name, str) else labels.as_list(name) for name in (one["true"], one["predicted"])]
        rows.append([str(one["line"]), *names, f"{one['probability']:.4f}", text])
    return "the most confident mistakes\n" + report.table(rows, "><<><")


def labelled_texts(found: Results) -> Corpus | None:
    """The file that was labelled, if it is still as it was then."""
    reason = "nothing says which file was labelled"
    if found.origin:
        reason = f"{found.origin.file} has changed or gone"
        try:
            rows = corpus.read(found.origin.file) if found.origin.file.is_file() else None
        except KnockError:
            rows = None
        if rows and rows.digest == found.origin.file_digest and len(rows.y) == len(found.true):
            return rows
    note(f"note: {reason}, so the mistakes have no texts; run {results.STEP}")
    return None


def run(params: Params) -> None:
    show_settings(params)
    found = choice.about(freshness.read_results(params.file or params.dir / "result.txt"), params.positive)
    scores = metrics.summary(found)
    if params.mistakes:
        scores["mistakes"] = surest_mistakes(found, params.mistakes, labelled_texts(found))
    report.note_positive(found)
    report.note_flattery(found)
    print(json.dumps(scores, ensure_ascii=False) if params.json else report.as_text(scores, found.task))
    if params.mistakes and not params.json:
        print("\n" + mistakes_as_text(scores["mistakes"]))


def main(argv: Sequence[str] | None = None) -> int:
    return run_step(Params, run, argv)


if __name__ == "__main__":
    sys.exit(main())
