"""Tables in a DuckDB file. Each list of records has a table of its own, which starts with its parent's key."""

import signal
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from orderstate.errors import OrderstateError
from orderstate.tabular import arrow
from orderstate.tabular.files import Parts
from orderstate.tabular.tables import Table

Connection = duckdb.DuckDBPyConnection

# No query makes DuckDB download an extension.
CONFIG = {"autoinstall_known_extensions": False}
LOADING_MEMORY = "400MB"
LOCK_SECONDS = 10.0
SLICE_ROWS = 40_000


class Locked(OrderstateError):
    """DuckDB admits one writer or many readers."""


@contextmanager
def connect(path: Path, read_only: bool = False, memory: str | None = LOADING_MEMORY) -> Iterator[Connection]:
    config = {**CONFIG, **({"memory_limit": memory} if memory else {})}
    try:
        database = _open(path, read_only, config)
        with closing(database), nullcontext() if read_only else interruptible(database):
            database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            yield database
    except duckdb.Error as error:
        raise OrderstateError(f"{path}: {str(error).splitlines()[0]}") from None


@contextmanager
def interruptible(database: Connection) -> Iterator[None]:
    """A signal stops the statement and is handled afterwards, since DuckDB would wrap its handler's exception."""
    caught: list[int] = []

    def interrupt(number: int, frame: object) -> None:
        caught.append(number)
        database.interrupt()

    handled = [number for number in (signal.SIGINT, signal.SIGTERM) if callable(signal.getsignal(number))]
    handlers = {number: signal.signal(number, interrupt) for number in handled}
    try:
        yield
    finally:
        for number, handler in handlers.items():
            signal.signal(number, handler)
        if caught:
            signal.raise_signal(caught[0])


def _open(path: Path, read_only: bool, config: Any) -> Connection:
    deadline = time.monotonic() + LOCK_SECONDS
    while True:
        try:
            return duckdb.connect(path.absolute(), read_only, config)
        except duckdb.IOException as error:
            if "Could not set lock" not in str(error):
                raise
            if time.monotonic() > deadline:
                raise Locked(f"another program has {path} open") from None
            time.sleep(0.05)


def write_database(path: Path, parts: Parts) -> None:
    with connect(path) as database:
        for table, files in parts.items():
            create(database, table)
            append(database, table, files)


def create(database: Connection, table: Table) -> None:
    database.register("incoming", arrow.arrow_schema(table).empty_table())
    for name, query in _selections(table).items():
        database.execute(f"CREATE OR REPLACE TABLE {name} AS {query}")
    database.unregister("incoming")


def append(database: Connection, table: Table, parts: Sequence[Path]) -> None:
    """One statement for each table, because DuckDB writes a large insert straight to its file."""
    for name, query in _selections(table).items():
        rows = pa.RecordBatchReader.from_batches(arrow.arrow_schema(table), arrow.batches(parts))
        # As a bare stream. Arrow's threads would read a reader ahead, and abort a process that exits meanwhile.
        database.register("incoming", rows.__arrow_c_stream__())
        database.execute(f"INSERT INTO {name} {query}")
        database.unregister("incoming")


def delete(database: Connection, table: Table, keys: Sequence[str]) -> None:
    """Every row of the entities that have these keys in the topic."""
    if not keys:
        return
    # Only orders are erased, and a payout may have an order's ID.
    only = "AND entity = 'order'" if "entity" in table.identity else ""
    database.register("gone", pa.table({"key": keys}))
    for name in (table.name, *table.children):
        database.execute(f"DELETE FROM {name} WHERE tenant || '/' || {table.owner} IN (FROM gone) {only}")
    database.unregister("gone")


def records(database: Connection, table: Table) -> Iterator[Any]:
    """Arrow batches of records as the topic has them. Gathering lists takes memory, so a slice at a time."""
    ((count,),) = database.execute(f"SELECT count(*) FROM {table.name}").fetchall()
    slices = count // SLICE_ROWS + 1
    for number in range(slices):
        query = _nested(table, f"hash({table.owner}) % {slices} = {number}")
        yield from database.sql(query).to_arrow_reader(arrow.BATCH_ROWS)


def _nested(table: Table, chosen: str) -> str:
    keys = parent_columns(table)
    lists, joins = [], []
    for name, column in table.children.items():
        fields = ", ".join(f'"{part.name}" := "{part.name}"' for part in column.parts[0].parts)
        items = f"list_sort(list(struct_pack(ordinal, item := struct_pack({fields}))))"
        grouped = f"SELECT {', '.join(keys)}, {items} AS items FROM {name} WHERE {chosen} GROUP BY ALL"
        same = " AND ".join(f"{name}.{own} = parent.{theirs}" for own, theirs in keys.items())
        joins.append(f"LEFT JOIN ({grouped}) AS {name} ON {same}")
        lists.append(f"coalesce([each.item FOR each IN {name}.items], []) AS {column.name}")
    parent = f"(FROM {table.name} WHERE {chosen}) AS parent"
    return f"SELECT {', '.join(['parent.*', *lists])} FROM {parent} {' '.join(joins)}"


def parent_columns(table: Table) -> dict[str, str]:
    """By what a child table calls them."""
    names = dict.fromkeys(("tenant", table.owner, *table.identity))
    return {"entry_id" if name == "id" else name: name for name in names}


def _selections(table: Table) -> dict[str, str]:
    own = ", ".join(f'"{column.name}"' for column in table.columns if not column.is_table)
    keys = ", ".join(f"{theirs} AS {name}" for name, theirs in parent_columns(table).items())
    selections = {table.name: f"SELECT {own} FROM incoming"}
    for name, column in table.children.items():
        items = f"generate_subscripts({column.name}, 1) AS ordinal, unnest({column.name}) AS item"
        selections[name] = f"SELECT * EXCLUDE (item), item.* FROM (SELECT {keys}, {items} FROM incoming)"
    return selections
