"""How fast step 74 labels tables, beside the same texts as plain lines on stdin, and in how much memory.

Example python -m benchmarks.tables --megabytes 1000
"""

import itertools
import json
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks import measure
from benchmarks.corpora import built
from knocklib.cli import Checked, param, run_step
from knocklib.formats import corpus
from knocklib.sources import streams


@dataclass(frozen=True)
class Params(Checked):
    megabytes: int = param(100, "of text in each file", at_least=1, metavar="N")
    corpus: tuple[str, ...] = param(("IMDB", "polarity"), "whose texts are repeated; repeatable", metavar="NAME")
    repeats: int = param(3, "runs of each, of which the median counts", at_least=1, metavar="N")


def write_inputs(folder: Path, texts: list[bytes], copies: int) -> None:
    import pyarrow.parquet

    table = pyarrow.table({"id": range(len(texts)), "text": [text.decode() for text in texts]})
    records = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in table.to_pylist()).encode()
    pyarrow.parquet.write_table(pyarrow.concat_tables([table] * copies), folder / "in.parquet", use_dictionary=False)
    for name, content in [("in.txt", b"\n".join([*texts, b""])), ("in.jsonl.zst", records)]:
        with streams.writing(folder / name) as file:
            file.writelines(itertools.repeat(content, copies))


def costs(name: str, folder: Path, params: Params) -> dict[str, measure.Cost]:
    texts = corpus.read(built(name, measure.WORK.resolve()) / "sentiment.txt").texts
    write_inputs(folder, texts, -(-params.megabytes * 10**6 // sum(map(len, texts))))
    measure.step(70, folder, built(name, measure.WORK.resolve()) / "sentiment.txt")
    measure.step(72, folder)
    measure.step(73, folder)

    def labelling(suffix: str) -> measure.Cost:
        return measure.step(74, folder, "--input", folder / f"in{suffix}", "--output", folder / f"out{suffix}")

    runs = {
        "lines on stdin": lambda: measure.step(74, folder, stdin=folder / "in.txt"),
        "Parquet": lambda: labelling(".parquet"),
        ".jsonl.zst": lambda: labelling(".jsonl.zst"),
    }
    return measure.raced(runs, params.repeats)


def run(params: Params) -> None:
    for name in params.corpus:
        with tempfile.TemporaryDirectory() as folder:
            found = costs(name, Path(folder), params)
        plain = found["lines on stdin"]
        rows = {
            form: measure.cells(cost)
            | {"CPU": f"{cost.cpu_seconds:.3g} s", "Speed": f"{plain.seconds / cost.seconds:.2f}"}
            for form, cost in found.items()
        }
        measure.print_rows(f"{params.megabytes:,} MB of {name}", rows)


def main(argv: Sequence[str] | None = None) -> int:
    return run_step(Params, run, argv)


if __name__ == "__main__":
    sys.exit(main())
