"""The other classifiers that use the encoder, each from raw `LABEL text` files to predictions.

python -m benchmarks.encoder_peers NAME FOLDER      reads sentiment.txt and test.txt; writes predicted.txt
"""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.peers import read

ENCODER = "intfloat/e5-small-v2"
PROMPT = "query: "  # as its model card asks
MANY_CLASSES = 10


def logistic_regression(vectors: Any, labels: list[str], new_vectors: Any) -> Sequence[str]:
    """This encoder's vectors all point much the same way, and score far worse unless they are centred and scaled.

    C is the best of 0.5, 1, 2, 3, 10 and 30 on training folds.
    """
    from sklearn.linear_model import LogisticRegression

    centre = vectors.mean(axis=0)
    spread = vectors.var(axis=0).sum() ** 0.5
    c = 10 if len(set(labels)) > MANY_CLASSES else 1  # as every row's weight, it is C in any version
    regression = LogisticRegression(max_iter=1000).fit((vectors - centre) / spread, labels, sample_weight=c)
    return regression.predict((new_vectors - centre) / spread)


def plain(folder: Path) -> Sequence[str]:
    """sentence-transformers as it comes, and scikit-learn."""
    from sentence_transformers import SentenceTransformer

    (labels, texts), (_, new) = read(folder / "sentiment.txt"), read(folder / "test.txt")
    encoder = SentenceTransformer(ENCODER)
    return logistic_regression(encoder.encode(texts, prompt=PROMPT), labels, encoder.encode(new, prompt=PROMPT))


def fitted_setfit(folder: Path) -> Any:
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    labels, texts = read(folder / "sentiment.txt")
    model = SetFitModel.from_pretrained(ENCODER)
    rows = Dataset.from_dict({"text": [PROMPT + text for text in texts], "label": labels})
    arguments = TrainingArguments(output_dir=str(folder / "checkpoints"), save_strategy="no", report_to="none")
    Trainer(model=model, args=arguments, train_dataset=rows).train()
    return model


def setfit(folder: Path) -> Sequence[str]:
    return fitted_setfit(folder).predict([PROMPT + text for text in read(folder / "test.txt")[1]])


def setfit_training(folder: Path) -> Sequence[str]:
    """For the clock: no text is labelled."""
    fitted_setfit(folder)
    return []


def main(name: str, place: str) -> None:
    peers = {peer.__name__: peer for peer in (plain, setfit, setfit_training)}
    predicted = peers[name](Path(place))
    Path(place, "predicted.txt").write_text("".join(f"{label}\n" for label in predicted), "utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])
