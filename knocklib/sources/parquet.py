"""Parquet, and the Arrow files that Hugging Face's `save_to_disk` leaves, through pyarrow."""

import contextlib
import itertools
import json
from collections.abc import Iterator
from typing import IO, Any

from knocklib.base.messages import KnockError
from knocklib.formats.corpus import MAX_LINE_BYTES
from knocklib.sources import extra, streams
from knocklib.sources.table import Row, Table

BATCH_BYTES, MOST_BATCH_ROWS = 4_000_000, 4096  # of rows of the usual size
WORST_BATCH_BYTES = 60_000_000  # if every row were as long as the longest that the file repeats
VALUE_BYTES = 8  # the least that a value takes in memory, however well it packs


def table(name: str, file: IO[bytes], is_arrow: bool) -> Table:
    arrow = extra.load("pyarrow", name)
    with streams.catching_damage(name):
        if is_arrow:
            batches = arrow.ipc.open_stream(file)
            schema = batches.schema
        else:
            reader = extra.load("pyarrow.parquet", name).ParquetFile
            batches, schema = _batches(name, file, reader), reader(file).schema_arrow
    rows, classes = _rows(name, batches), _class_names(schema)
    return Table(
        name, ".parquet", "Arrow" if is_arrow else "Parquet", schema.names, rows, class_names=classes, schema=schema
    )


def _batches(name: str, file: IO[bytes], reader: Any) -> Iterator[Any]:
    """Each size is checked against the file's own account of it before anything is unpacked."""
    parquet = reader(file, buffer_size=streams.BUFFER_BYTES, pre_buffer=False)
    groups = [parquet.metadata.row_group(index) for index in range(parquet.num_row_groups)]
    chunks = [[group.column(place) for place in range(group.num_columns)] for group in groups]
    sizes = [sum(max(each.total_uncompressed_size, VALUE_BYTES * each.num_values) for each in own) for own in chunks]
    streams.check_expansion(name, file.seek(0, 2), sum(sizes))
    texts = [column.path for column in parquet.schema if column.physical_type == "BYTE_ARRAY"]
    coded = reader(
        file, metadata=parquet.metadata, read_dictionary=texts, buffer_size=streams.BUFFER_BYTES, pre_buffer=False
    )
    for index, (group, size) in enumerate(zip(groups, sizes, strict=True)):
        if not group.num_rows:
            continue
        usual = size // group.num_rows + 1
        longest = _longest_repeated(next(coded.iter_batches(1, [index], use_threads=False))) + usual
        if longest > MAX_LINE_BYTES:
            raise KnockError(f"{name}: a row is longer than {MAX_LINE_BYTES:,} bytes; split the text")
        rows = max(1, min(BATCH_BYTES // usual, WORST_BATCH_BYTES // longest, MOST_BATCH_ROWS))
        yield from parquet.iter_batches(rows, [index], use_threads=False)


def _longest_repeated(batch: Any) -> int:
    """Parquet stores a text that recurs only once, in a dictionary, and its account counts it once."""
    import numpy as np

    dictionaries = [column.dictionary for column in batch.columns if hasattr(column, "dictionary")]
    offsets = [
        np.frombuffer(each.buffers()[1], np.int32, len(each) + 1)
        for each in dictionaries
        if len(each.buffers()) == 3 and len(each)
    ]
    return sum(int(np.diff(each).max()) for each in offsets)


def _rows(name: str, batches: Iterator[Any]) -> Iterator[Row]:
    """A row's original is its batch and its place there, so that Parquet is written with the types that it had."""
    import pyarrow as arrow

    numbers = itertools.count(1)
    with streams.catching_damage(name):
        for batch in filter(len, batches):
            size = batch.nbytes // len(batch)
            # Python's times cannot hold nanoseconds.
            columns = [each.cast("string") if arrow.types.is_temporal(each.type) else each for each in batch.columns]
            for place, record in enumerate(zip(*(column.to_pylist() for column in columns), strict=True)):
                yield Row(next(numbers), record, size, (batch, place))


def _class_names(schema: Any) -> dict[str, list[str]]:
    """Hugging Face stores a class as a number, and the names in the schema."""
    found = {}
    with contextlib.suppress(LookupError, TypeError, ValueError, AttributeError):  # the schema has no such note
        for column, feature in json.loads(schema.metadata[b"huggingface"])["info"]["features"].items():
            feature = feature[0] if isinstance(feature, list) else feature.get("feature", feature)  # several labels
            if feature.get("_type") == "ClassLabel":
                found[column] = list(map(str, feature["names"]))
    return found
