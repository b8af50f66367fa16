"""Writes CSV in which text stays text when a spreadsheet opens it. Lists and records are JSON."""

import csv
import re
from collections.abc import Callable
from functools import lru_cache
from io import StringIO
from operator import itemgetter
from typing import IO, Any

import msgspec

from orderstate.kafka.columns import Column
from orderstate.tabular.tables import Table

# What a spreadsheet would run or rewrite. It leaves a short whole number as it is.
AT_RISK = re.compile(
    r"""[\s=+\-@'"＝＋－＠\#] | .*\s\Z | \Z | (?:true|false|null|\\N)\Z
    | (?![1-9]\d{0,10}\Z) [$€£(.]?\d[\d\s.,:/%)e+-]*(?:[ap]m)?\Z
    | (?:\d+[ -]?)?(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}[\d ,/-]*(?<=\d)\Z""",
    re.VERBOSE | re.IGNORECASE | re.DOTALL,
)
# Where lists are separated by semicolons, a spreadsheet starts a new cell here, quoted or not.
INNER_START = re.compile(r"""(?<=[;\t\r\n])(?=[ "]*[=+\-@'])""")
INNER_MARK = re.compile(r"""(?<=[;\t\r\n])'(?=[ "]*[=+\-@'])""")


@lru_cache(maxsize=1024)
def protect(text: str) -> str:
    marked = INNER_START.sub("'", text)
    return f"'{marked}" if AT_RISK.match(text) else marked


def unprotect(cell: str) -> str:
    return INNER_MARK.sub("", cell.removeprefix("'")) if "'" in cell else cell


def header(table: Table) -> bytes:
    return ",".join(column.name for column in table.columns).encode() + b"\r\n"


def row_writer(file: IO[bytes], table: Table) -> Callable[[list[dict[str, Any]]], object]:
    """It changes the rows that it is given."""
    cells = itemgetter(*(column.name for column in table.columns))
    changing = [(column.name, cell) for column in table.columns if (cell := _cell_writer(column))]

    def write(rows: list[dict[str, Any]]) -> None:
        for row in rows:
            for name, cell in changing:
                row[name] = None if row[name] is None else cell(row[name])
        csv.writer(text := StringIO()).writerows(map(cells, rows))
        file.write(text.getvalue().encode())

    return write


def json_cell(value: object) -> str:
    text = msgspec.json.encode(value).decode()
    return text.replace(";", "\\u003b")  # Still the same JSON, and it cannot start a cell.


def _cell_writer(column: Column) -> Callable[[Any], str] | None:
    if column.kind == "string":
        return protect
    return json_cell if column.kind in ("array", "record", "boolean") else None
