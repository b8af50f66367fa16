"""A CSV file as records: our own export, or a team's table with its own titles, units and statuses."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from orderstate.domain.money import MAX_AMOUNT, exponent
from orderstate.errors import SettingsError
from orderstate.kafka.columns import Column
from orderstate.tabular import notation
from orderstate.tabular.csv_file import unprotect
from orderstate.tabular.spreadsheet import MissingColumn, Row, Sheet
from orderstate.tabular.tables import Table, is_amount

EMPTY = {"", "NULL", "null", "\\N"}
BOOLEANS = dict.fromkeys(("true", "t", "yes", "y", "1"), True) | dict.fromkeys(
    ("false", "f", "no", "n", "0"), False
)
FOOTER = re.compile(r"(?:(?:grand )?totals?|sum|summe|gesamt)?:?|\(?\d+ rows?\)?", re.IGNORECASE)
MAX_FOOTER_ROWS = 5
# A fraction, two decimals or a currency: none of which a count of cents would have.
MAJOR = re.compile(r"[.,](?:\d\d|[1-9])\D*$|[$€£¥₹]|[A-Z]{3}")
MINOR_TITLE = re.compile(r"(?<![a-z])(?:cents|minor|pence)|Cents|Minor")


@dataclass(frozen=True)
class CsvOptions:
    # Titles, by the field that they hold.
    columns: Mapping[str, str] = field(default_factory=dict)
    # Our statuses, by the file's own words.
    statuses: Mapping[str, str] = field(default_factory=dict)
    tenant: str = "default"
    currency: str | None = None
    amounts: str | None = None
    encoding: str | None = None
    decimal_mark: str | None = None
    day_first: bool | None = None


class CsvSide:
    def __init__(self, path: Path, table: Table, options: CsvOptions) -> None:
        self._table = table
        self._sheet, self._options = _open(path, table, options)
        columns = [column for column in table.columns if column.name in self._sheet.places]
        self._amounts = [column.name for column in columns if is_amount(column)]
        self._learn_notation([column.name for column in columns if column.kind == "timestamp-millis"])
        self._readers = {column.name: self._reader(column) for column in columns}
        self._given = {"tenant": options.tenant} | self._given_currency()
        self.fields = {*self._readers, *self._given}
        self.notes = self._unused_columns()

    def lines(self) -> Iterator[tuple[int, bytes]]:
        for row in self._rows(self.notes):
            record: dict[str, Any] = dict(self._given)
            for name, read in self._readers.items():
                try:
                    record[name] = read(self._cell(row, name), record)
                except (ValueError, RecursionError) as problem:
                    raise self._sheet.bad_cell(row, name, problem) from None
            yield row.line, msgspec.json.encode(record)

    def _rows(self, notes: list[str]) -> Iterator[Row]:
        """Without the totals or remarks that end a sheet. Anywhere else, such a row is a record."""
        held: list[Row] = []
        for row in self._sheet:
            held.append(row)
            if not self._is_footer(row) or len(held) > MAX_FOOTER_ROWS:
                yield from held
                held.clear()
        notes += (f"{self._sheet.path}, line {row.line}: left out as a total or a remark" for row in held)

    def _is_footer(self, row: Row) -> bool:
        """An order may be called `total`, but it would have a currency or a status too."""
        words = (cell for name, cell in row.cells.items() if name == "currency" or name.endswith("status"))
        labelled = FOOTER.fullmatch(row.cells[self._table.identity[-1]])
        return bool(labelled) and not any(word and not FOOTER.fullmatch(word) for word in words)

    def _cell(self, row: Row, name: str) -> str | None:
        cell = row.cells[name]
        if cell.startswith("'"):
            return unprotect(row.all_cells[self._sheet.places[name]].lstrip())
        return None if cell in EMPTY else unprotect(cell)

    def _learn_notation(self, times: list[str]) -> None:
        """One clear cell settles what the others leave open."""
        options = self._options
        self._mark, self._day_first, self._unit = options.decimal_mark, options.day_first, options.amounts
        if self._mark is None:
            self._mark = notation.decimal_mark_of(self._cells(self._amounts))
        if self._day_first is None:
            self._day_first = notation.day_first_of(self._cells(times))
        if self._unit is None and any(map(MAJOR.search, self._cells(self._amounts))):
            self._unit = "major"

    def _cells(self, names: list[str]) -> Iterator[str]:
        rows = self._rows([]) if names else ()
        return (row.cells[name] for row in rows for name in names if row.cells[name] not in EMPTY)

    def _reader(self, column: Column) -> Callable[[str | None, dict[str, Any]], Any]:
        if is_amount(column):
            return partial(self._amount, self._unit_of(column.name))
        read = self._text_reader(column.name) if column.kind == "string" else self._value_reader(column)
        needed = column.name in ("tenant", *self._table.identity) or (
            column.name == "currency" and self._amounts
        )

        def read_cell(cell: str | None, record: dict[str, Any]) -> Any:
            if cell is None and needed:
                raise ValueError("is empty")
            return None if cell is None else read(cell)

        return read_cell

    def _text_reader(self, name: str) -> Callable[[str], Any]:
        if name.endswith("status"):
            ours = {_status(word): status for word, status in self._options.statuses.items()}
            return lambda cell: ours.get(word := _status(cell), word)
        return str.upper if name == "currency" else _identifier

    def _value_reader(self, column: Column) -> Callable[[str], Any]:
        if column.kind == "timestamp-millis":
            return partial(notation.moment, day_first=self._day_first)
        return {"boolean": _boolean, "int": self._whole, "long": self._whole}.get(column.kind, _json)

    def _unit_of(self, name: str) -> str | None:
        """Our own names mean our own units, unless the cells say otherwise."""
        if not self._options.amounts and MINOR_TITLE.search(
            self._sheet.header.titles[self._sheet.places[name]]
        ):
            return "minor"
        return self._unit or (None if name in self._options.columns else "minor")

    def _amount(self, unit: str | None, cell: str | None, record: dict[str, Any]) -> int:
        if cell is None or cell == "-":
            return 0
        if unit == "minor":
            return self._whole(cell)
        amount = notation.amount(cell, record["currency"], self._mark)
        if unit is None and amount and exponent(record["currency"]):
            raise ValueError("could be in major or minor units: give --amounts")
        return amount

    def _whole(self, cell: str) -> int:
        if cell.isascii() and cell.isdigit() and len(cell) < 15:
            return int(cell)
        value = notation.number(cell, self._mark or notation.mark_of_whole(cell))
        if value != int(value) or abs(value) > MAX_AMOUNT * 1000:
            raise ValueError("is not a whole number; for amounts with decimals, give --amounts major")
        return int(value)

    def _given_currency(self) -> dict[str, str]:
        if "currency" in self._readers:
            # An amount is read in its currency, so that comes first.
            self._readers = {"currency": self._readers["currency"]} | self._readers
            return {}
        if self._amounts and not self._options.currency:
            raise SettingsError(f"{self._sheet.path} has amounts: give --currency, or --map currency=COLUMN")
        return {"currency": self._options.currency.upper()} if self._options.currency else {}

    def _unused_columns(self) -> list[str]:
        used, titles = self._sheet.places.values(), enumerate(self._sheet.header.titles)
        unused = ", ".join(title.strip() for place, title in titles if place not in used and title.strip())
        return [f"{self._sheet.path}: not compared, for want of a --map: {unused}"] if unused else []


def _open(path: Path, table: Table, options: CsvOptions) -> tuple[Sheet, CsvOptions]:
    """The options describe a team's file. One of ours, on the other side, needs none of them."""
    own = {column.name: [column.name] for column in table.columns}
    with suppress(MissingColumn):
        sheet = Sheet(path, own, own, options.encoding)
        return sheet, CsvOptions(amounts="minor", day_first=options.day_first)
    taken = {title.lower() for title in options.columns.values()}
    columns = {name: titles for name, titles in own.items() if name not in taken or name in table.identity}
    columns |= {name: [title] for name, title in options.columns.items()}
    try:
        return Sheet(path, columns, [*table.identity, *options.columns], options.encoding), options
    except MissingColumn as error:
        raise SettingsError(f"{error}; name its columns with --map FIELD=COLUMN") from None


def _status(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", unicodedata.normalize("NFKC", cell).casefold().rstrip("."))


def _identifier(cell: str) -> str:
    if notation.ROUNDED.fullmatch(cell):
        raise ValueError("was rounded by a spreadsheet: export that column as text")
    return cell


def _boolean(cell: str) -> bool:
    if cell.lower() not in BOOLEANS:
        raise ValueError("is neither true nor false")
    return BOOLEANS[cell.lower()]


def _json(cell: str) -> Any:
    try:
        return msgspec.json.decode(cell)
    except msgspec.DecodeError:
        raise ValueError("is not JSON") from None
