"""Runs a user's SQL on a DuckDB file, and prints the result."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime
from itertools import chain, islice
from pathlib import Path
from typing import Any, TextIO

import duckdb
import msgspec

from orderstate.errors import SettingsError
from orderstate.replay.display import printable
from orderstate.tabular import database
from orderstate.tabular.csv_file import json_cell, protect
from orderstate.tabular.tables import TABLES, USUAL, Table

BATCH = 2000
JSON = msgspec.json.Encoder(decimal_format="number")

Values = Sequence[Any]


def tables_for(sql: str) -> Sequence[Table]:
    """Only those that it names need loading. It is parsed here, so that a typo costs no wait."""
    try:
        if not duckdb.extract_statements(sql):
            raise SettingsError("the query is empty")
    except duckdb.Error as error:
        raise _mistake(error) from None
    words = set(re.findall(r"\w+", re.sub(r"(?m)^\s*--.*", "", sql).lower()))
    return [table for table in TABLES if words & {table.name, *table.children}] or USUAL


def run(path: Path, sql: str, form: str, output: TextIO) -> None:
    with database.connect(path, read_only=True, memory=None) as connection:
        try:
            with database.interruptible(connection):
                result = connection.execute(sql)
            names = _distinct([column[0] for column in result.description or ()])
            PRINTERS[form](names, chain.from_iterable(iter(lambda: result.fetchmany(BATCH), [])), output)
        except duckdb.Error as error:
            raise _mistake(error) from None


def _mistake(error: duckdb.Error) -> SettingsError:
    return SettingsError(" ".join(str(error).split("\n\nLINE")[0].split()))


def _distinct(names: Sequence[str]) -> list[str]:
    """A join may give two columns one name, of which JSON would keep one."""
    return [f"{name}:{n}" if (n := names[:place].count(name)) else name for place, name in enumerate(names)]


def _print_json(names: Sequence[str], rows: Iterator[Values], output: TextIO) -> None:
    for row in rows:
        output.write(JSON.encode(dict(zip(names, row, strict=True))).decode() + "\n")


def _print_csv(names: Sequence[str], rows: Iterator[Values], output: TextIO) -> None:
    lines = ([protect(v) if isinstance(v, str) else _text(v) for v in row] for row in chain([names], rows))
    csv.writer(output).writerows(lines)


def _print_table(names: Sequence[str], rows: Iterator[Values], output: TextIO) -> None:
    """The first rows set the widths, so that a long result is not held in memory."""
    first = [names, *islice(rows, BATCH)]
    widths = [max(len(printable(_text(value))) for value in column) for column in zip(*first, strict=True)]
    for row in chain(first, rows):
        output.write("  ".join(_aligned(row, widths)).rstrip() + "\n")


def _aligned(row: Values, widths: Sequence[int]) -> Iterable[str]:
    for value, width in zip(row, widths, strict=True):
        text = printable(_text(value))
        yield text.ljust(width) if isinstance(value, str | date | list | dict) else text.rjust(width)


def _text(value: object) -> str:
    if isinstance(value, datetime):
        return value.isoformat().replace("+00:00", "Z")
    if isinstance(value, list | dict | bool):
        return json_cell(value)
    return "" if value is None else str(value)


PRINTERS = {"json": _print_json, "csv": _print_csv, "table": _print_table}
