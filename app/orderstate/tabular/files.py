"""Files, which are assembled from parts and appear whole or not at all."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path

from orderstate.errors import OrderstateError, SettingsError
from orderstate.tabular import csv_file
from orderstate.tabular.tables import BY_SCHEMA, Table

TEXT, COLUMNAR = (".jsonl", ".csv"), (".parquet", ".duckdb")
SUFFIXES = TEXT + COLUMNAR

Parts = Mapping[Table, Sequence[Path]]


def format_of(path: Path) -> str:
    """Refuses what cannot be handled, so call it before any long work."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise SettingsError(f"{path}: give a file that ends in {', '.join(SUFFIXES)}")
    if suffix in COLUMNAR:
        require_extra(f"a {suffix} file")
    return suffix


def require_extra(what: str) -> None:
    if missing := [name for name in ("duckdb", "pyarrow", "pyruhvro") if not find_spec(name)]:
        step = "pip install 'orderstate[analytics]'"
        raise SettingsError(f"{what} needs the analytics extra, and {missing[0]} is not installed: {step}")


def assemble(path: Path, schema: str, parts: Sequence[Path]) -> None:
    """Writes a new file, in bounded memory."""
    table, suffix = BY_SCHEMA[schema], format_of(path)
    if suffix in TEXT:
        _concatenate(path, csv_file.header(table) if suffix == ".csv" else b"", parts)
    elif suffix == ".parquet":
        from orderstate.tabular.arrow import write_parquet

        write_parquet(path, table, parts)
    else:
        from orderstate.tabular.database import write_database

        write_database(path, {table: parts})


def refuse_if_taken(path: Path, overwrite: bool) -> None:
    if path.is_dir():
        raise SettingsError(f"{path} is a folder")
    if os.path.lexists(path) and not overwrite:
        raise SettingsError(f"{path} exists: pass --overwrite to replace it")


def make_durable(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file)


def move_into_place(whole: Path, path: Path, overwrite: bool) -> None:
    make_durable(whole)
    refuse_if_taken(path, overwrite)
    if format_of(path) == ".duckdb":
        # DuckDB would apply the old file's log to the new one.
        path.with_name(f"{path.name}.wal").unlink(missing_ok=True)
    whole.replace(path)


@contextmanager
def scratch(beside: Path | None = None) -> Iterator[Path]:
    """A private folder that is removed afterwards. Beside a file, a rename can replace that file at once."""
    prefix, place = (f".{beside.name}.", beside.parent) if beside else ("orderstate-", None)
    try:
        with tempfile.TemporaryDirectory(prefix=prefix, dir=place) as folder:
            yield Path(folder)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OrderstateError(
            f"cannot write {beside or tempfile.gettempdir()}: {error.strerror or error}"
        ) from None


def _concatenate(path: Path, header: bytes, parts: Sequence[Path]) -> None:
    with path.open("wb") as output:
        output.write(header)
        for part in parts:
            with part.open("rb") as lines:
                shutil.copyfileobj(lines, output, 1 << 20)
