"""What the tests of step 70 and its readers share."""

import contextlib
import csv
import io
import json

import knock70_build_data
from knocklib.formats import corpus

ROWS = [
    ("positive", "Loved it, would buy again"),
    ("negative", "Broke after a week; no refund"),
    ("positive", 'The café was a "real" treat'),
    ("negative", "Too loud, and it isn't cheap"),
    ("positive", "Works well for the price"),
    ("negative", "Late, dented, dirty"),
    ("positive", "My kids use it every day"),
    ("negative", "Not what the picture shows"),
]
TEXT_FIRST = [(text, label) for label, text in ROWS]


def as_table(rows, separator=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, **options).writerows(rows)
    return text.getvalue()


def as_lines(form, rows=ROWS):
    return "".join(form.format(label=label, text=text) + "\n" for label, text in rows)


def as_records(rows=ROWS):
    return [{"text": text, "label": label} for label, text in rows]


def as_json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def run(*args):
    """Run step 70 in this process; return its status and all that it said."""
    said = io.StringIO()
    with contextlib.redirect_stdout(said), contextlib.redirect_stderr(said):
        status = knock70_build_data.main([str(arg) for arg in args])
    return status, said.getvalue()


def rows_in(path):
    read = corpus.read(path)
    return sorted((read.labels[y], text.decode()) for y, text in zip(read.y, read.texts, strict=True))


class Step70:
    """Step 70 with a folder of its own."""

    def __init__(self, root):
        self.root, self.dir, self.said = root, root / "out", ""

    def file(self, name, content):
        return write(self.root / name, content)

    def run(self, *args):
        status, self.said = run(*args, "--dir", self.dir)
        assert status == 0, self.said

    def build(self, *args):
        self.run(*args)
        return rows_in(self.dir / "sentiment.txt")

    def read(self, name, content, *args):
        return self.build(self.file(name, content), *args)

    def refusal(self, *args):
        status, said = run(*args, "--dir", self.dir)
        last_line = said.rstrip("\n").split("\n")[-1]
        assert status == 2 and last_line.startswith("error: "), said
        return last_line

    def held_out(self):
        return rows_in(self.dir / "test.txt")
