"""Either side of a comparison, as JSON Lines with ISO 8601 times, whatever it came from."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import msgspec

from orderstate.analytics import snapshot
from orderstate.analytics.csv_side import CsvOptions, CsvSide
from orderstate.errors import OrderstateError, SettingsError
from orderstate.kafka import namespace
from orderstate.kafka.cluster import Cluster
from orderstate.kafka.schemas import iso_times
from orderstate.replay.rebuild import Tick
from orderstate.replay.targets import NAMESPACE
from orderstate.tabular import files
from orderstate.tabular.spreadsheet import MAX_LINE
from orderstate.tabular.tables import Table


class Side(NamedTuple):
    name: str
    # Each with its line's number. Nothing is read until they are asked for.
    lines: Iterable[tuple[int, bytes]]
    fields: set[str]
    notes: list[str]


def open_side(name: str, table: Table, cluster: Cluster, options: CsvOptions, tick: Tick) -> Side:
    every = {column.name for column in table.columns}
    if name.startswith(NAMESPACE):
        source = namespace.beside(cluster, name.removeprefix(NAMESPACE))
        notes = list(filter(None, [snapshot.caveat(source)]))
        return Side(name, enumerate(_namespace_lines(source, table, tick), 1), every, notes)
    path = Path(name).expanduser()
    if not path.is_file():
        raise SettingsError(f"there is no file {name}; for a namespace, write {NAMESPACE}NAME")
    suffix = ".csv" if path.suffix.lower() in (".tsv", ".txt") else files.format_of(path)
    if suffix == ".csv":
        sheet = CsvSide(path, table, options)
        return Side(name, sheet.lines(), sheet.fields, sheet.notes)
    if suffix == ".jsonl":
        return Side(name, _file_lines(path), every & _first_fields(path, every), [])
    rows = _parquet_rows(path, table) if suffix == ".parquet" else _database_rows(path, table)
    return Side(name, enumerate(map(msgspec.json.encode, map(iso_times(table.schema), rows)), 1), every, [])


def _namespace_lines(cluster: Cluster, table: Table, tick: Tick) -> Iterator[bytes]:
    with files.scratch() as folder:
        dump = snapshot.dump(cluster, snapshot.whole(cluster, [table]), folder, ".jsonl", tick)
        for part in dump.parts[table]:
            yield from (line for _, line in _file_lines(part))
            part.unlink()


def _file_lines(path: Path) -> Iterator[tuple[int, bytes]]:
    try:
        with path.open("rb", buffering=1 << 20) as file:
            for number, line in enumerate(iter(lambda: file.readline(MAX_LINE + 1), b""), 1):
                if len(line) > MAX_LINE:
                    raise OrderstateError(f"{path}, line {number}: longer than {MAX_LINE:,} bytes")
                if line := line.removeprefix(b"\xef\xbb\xbf").strip():
                    yield number, line
    except OSError as error:
        raise SettingsError(f"cannot read {path}: {error.strerror}") from None


def _first_fields(path: Path, every: set[str]) -> set[str]:
    for number, line in _file_lines(path):
        try:
            return set(msgspec.json.decode(line, type=dict[str, msgspec.Raw]))
        except (msgspec.DecodeError, UnicodeError, RecursionError) as error:
            raise OrderstateError(f"{path}, line {number}: not one JSON object in UTF-8: {error}") from None
    return every


def _parquet_rows(path: Path, table: Table) -> Iterator[dict[str, Any]]:
    import pyarrow.parquet

    from orderstate.tabular.arrow import BATCH_ROWS

    def batches() -> Iterator[Any]:
        with path.open("rb") as file:
            yield from pyarrow.parquet.ParquetFile(file).iter_batches(BATCH_ROWS)

    return _arrow_rows(path, table, batches())


def _database_rows(path: Path, table: Table) -> Iterator[dict[str, Any]]:
    from orderstate.tabular import database

    with database.connect(path, read_only=True, memory=None) as connection:
        yield from _arrow_rows(path, table, database.records(connection, table))


def _arrow_rows(path: Path, table: Table, batches: Iterable[Any]) -> Iterator[dict[str, Any]]:
    from pyarrow import ArrowException

    from orderstate.tabular.arrow import rows_of

    try:
        yield from chain.from_iterable(rows_of(batch, table) for batch in batches)
    except (ArrowException, KeyError, OSError) as error:
        raise OrderstateError(f"{path} is not an export of {table.name}: {error}; check --entity") from None
