"""Step 70: label and shuffle a corpus.

Reads   the bundled sample, or files, folders and archives
Writes  sentiment.txt, and test.txt when the corpus has a test half

    python knock70_build_data.py rt-polaritydata
"""

import csv
import io
import re
import sys
import tarfile
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

import knocklib
from knocklib import cli, corpus, files
from knocklib.cli import param


@dataclass(frozen=True)
class Params:
    sources: tuple[str, ...] = param(("sample",), "sample, files, folders or archives", positional=True)
    dir: Path = param(Path("data"), "folder of the pipeline's files")
    encoding: str = param("utf-8", "encoding of the sources")
    coarse: bool = param(False, "cut each label at its first colon")
    seed: int = param(0, "seed of the shuffle", at_least=0)


def files_in(source: Path) -> Iterator[tuple[Path, bytes]]:
    if source.name.endswith(".tar.gz"):
        with tarfile.open(source, "r|gz") as archive:
            for member in archive:
                if member.isfile() and (file := archive.extractfile(member)):
                    yield Path(member.name), file.read()
    else:
        for path in source.rglob("*") if source.is_dir() else [source]:
            if path.is_file():
                yield path, path.read_bytes()


def examples_in(path: Path, content: bytes, encoding: str) -> list[tuple[str, str]]:
    signs = {"pos": "+1", "neg": "-1"}
    if "aclImdb" in path.parts:
        return [(signs[path.parent.name], content.decode())] if path.parent.name in signs else []
    text = content.decode("cp1252" if path.stem == "rt-polarity" else encoding)
    lines = [line for line in re.split("[\r\n]", text) if line.strip()]
    if path.suffix in (".pos", ".neg", ".5000"):
        return [(signs.get(path.suffix[1:], path.name.split(".")[0]), line) for line in lines]
    if path.suffix == ".csv":
        header, *rows = csv.reader(io.StringIO(text, newline=""))
        return [(a, b) if header[0] == "label" else (b, a) for a, b in rows]
    if lines[0].endswith(("\t0", "\t1")):
        return [(line[-1], line[:-2]) for line in lines]
    return [(label.removeprefix("__label__"), rest) for label, rest in (line.split(None, 1) for line in lines)]


def run(params: Params) -> None:
    cli.show_settings(params)
    halves: dict[str, list[str]] = {"sentiment.txt": [], "test.txt": []}
    for source in params.sources:
        root = Path(knocklib.__file__).with_name("sample.txt") if source == "sample" else Path(source)
        for path, content in files_in(root):
            is_test = root != path and "test" in re.split("[/_.]", "/".join(path.parts[-3:]))
            for label, text in examples_in(path, content, params.encoding):
                line = corpus.as_line(label.split(":")[0] if params.coarse else label, text.strip(" \t\r\n"))
                halves["test.txt" if is_test else "sentiment.txt"].append(line)
    for name, lines in halves.items():
        if lines:
            lines.sort()
            order = np.random.default_rng(params.seed).permutation(len(lines))
            files.write_text(params.dir / name, "".join(lines[index] for index in order))
            print(params.dir / name, dict(Counter(line.split()[0] for line in lines)))


def main(argv: Sequence[str] | None = None) -> int:
    return cli.run_step(Params, run, argv)


if __name__ == "__main__":
    sys.exit(main())
