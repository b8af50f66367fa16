"""Parts as Arrow batches with real column types, and Parquet from those."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet

from orderstate.kafka.columnar.gathering import gather
from orderstate.kafka.columnar.types import PLAIN, arrow_type
from orderstate.kafka.encoding import Codec
from orderstate.kafka.strides import record_strides
from orderstate.tabular.tables import Table

ROW_GROUP_BYTES, BATCH_ROWS = 24 << 20, 5000
REAL_TYPES = PLAIN | {"timestamp-millis": pa.timestamp("ms", "UTC")}


class ArrowPart:
    def __init__(self, file: IO[bytes], table: Table) -> None:
        self._table, self._schema = table, arrow_schema(table)
        self._stream = pa.ipc.new_stream(file, self._schema)

    def add(self, records: Sequence[object]) -> None:
        for run in record_strides(self._table.schema, records):
            self._stream.write(gather(self._table.schema, run).cast(self._schema))

    def add_encoded(self, values: Sequence[bytes], codec: Codec) -> None:
        for batch in codec.arrow_batches(values):
            self._stream.write(batch.cast(self._schema))

    def close(self) -> None:
        self._stream.close()


def arrow_schema(table: Table, scalars: Mapping[str, Any] = REAL_TYPES) -> Any:
    return pa.schema([(column.name, arrow_type(column, scalars)) for column in table.columns])


def batches(parts: Sequence[Path]) -> Iterator[Any]:
    for part in parts:
        with part.open("rb") as file:
            yield from pa.ipc.open_stream(file)


def _row_groups(parts: Sequence[Path]) -> Iterator[Any]:
    held, size = [], 0
    for batch in batches(parts):
        held.append(batch)
        if (size := size + batch.nbytes) > ROW_GROUP_BYTES:
            yield pa.Table.from_batches(held)
            held, size = [], 0
    if held:
        yield pa.Table.from_batches(held)


def write_parquet(path: Path, table: Table, parts: Sequence[Path]) -> None:
    with (
        path.open("wb") as file,
        pyarrow.parquet.ParquetWriter(file, arrow_schema(table), compression="zstd") as writer,
    ):
        for batch in _row_groups(parts):
            writer.write(batch)


def rows_of(batch: Any, table: Table) -> list[dict[str, Any]]:
    """With times as epoch milliseconds, as they are in the topics."""
    wanted = batch.select([column.name for column in table.columns])
    rows: list[dict[str, Any]] = wanted.cast(arrow_schema(table)).cast(arrow_schema(table, PLAIN)).to_pylist()
    return rows
