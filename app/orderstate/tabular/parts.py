"""Several processes each write a part of a file: rows of text as the file has them, or else Arrow batches."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from pathlib import Path
from typing import IO, Protocol

import msgspec

from orderstate.kafka.encoding import Codec
from orderstate.kafka.records import Row
from orderstate.kafka.schemas import iso_times
from orderstate.tabular import csv_file
from orderstate.tabular.files import TEXT
from orderstate.tabular.tables import Table

ROWS_PER_WRITE = 20


class Part(Protocol):
    def add(self, records: Sequence[object]) -> None:
        """The domain's own records."""

    def add_encoded(self, values: Sequence[bytes], codec: Codec) -> None:
        """Records as their topic has them."""


class TextPart:
    def __init__(self, file: IO[bytes], table: Table, suffix: str) -> None:
        self._with_iso_times = iso_times(table.schema)
        self._write = csv_file.row_writer(file, table) if suffix == ".csv" else _line_writer(file)

    def add(self, records: Sequence[object]) -> None:
        self._add_rows(map(msgspec.to_builtins, records))

    def add_encoded(self, values: Sequence[bytes], codec: Codec) -> None:
        self._add_rows(codec.decode_all(values))

    def _add_rows(self, rows: Iterable[Row]) -> None:
        timed = map(self._with_iso_times, rows)
        while run := list(islice(timed, ROWS_PER_WRITE)):
            self._write(run)


@contextmanager
def open_part(path: Path, table: Table, suffix: str) -> Iterator[Part]:
    """For a file with that suffix."""
    with path.open("wb", buffering=1 << 20) as file:
        if suffix in TEXT:
            yield TextPart(file, table, suffix)
        else:
            from orderstate.tabular.arrow import ArrowPart

            with closing(ArrowPart(file, table)) as part:
                yield part


def _line_writer(file: IO[bytes]) -> Callable[[list[Row]], object]:
    encode = msgspec.json.Encoder().encode_lines
    return lambda rows: file.write(encode(rows))
