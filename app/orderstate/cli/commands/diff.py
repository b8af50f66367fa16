import sys
from collections.abc import Collection, Iterable, Iterator
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

import click

from orderstate.cli.options import json_option, with_settings
from orderstate.cli.spreadsheets import spreadsheet_options
from orderstate.cli.tables import ENTITIES

if TYPE_CHECKING:
    from orderstate.kafka.columns import Column
    from orderstate.settings.model import Settings


@click.command(
    epilog="Example: orderstate diff old.csv namespace:orderstate --map order_id=Number --map amount_paid=Paid"
)
@click.argument("a")
@click.argument("b")
@click.option(
    "--entity", type=click.Choice(ENTITIES), default="order", show_default=True, help="What to compare."
)
@click.option("--ignore", multiple=True, metavar="FIELD", help="Leave a field out, wherever it is nested.")
@click.option(
    "--limit",
    type=click.IntRange(0),
    default=20,
    show_default=True,
    help="Differences to show; --json has all.",
)
@click.option(
    "--map", "mapped", multiple=True, metavar="FIELD=COLUMN", help="The CSV column that holds a field."
)
@click.option(
    "--status", "statuses", multiple=True, metavar="OURS=THEIRS", help="A CSV file's word for a status."
)
@click.option(
    "--amounts", type=click.Choice(["major", "minor"]), help="Whether a CSV file says 10.50 or 1050."
)
@click.option("--currency", metavar="CODE", help="For a CSV file with no such column.")
@click.option("--tenant", default="default", show_default=True, help="For a CSV file with no such column.")
@spreadsheet_options
@json_option
@with_settings()
def command(
    settings: "Settings",
    a: str,
    b: str,
    entity: str,
    ignore: tuple[str, ...],
    limit: int,
    mapped: tuple[str, ...],
    statuses: tuple[str, ...],
    as_json: bool,
    **csv: Any,
) -> None:
    """Compare A with B, field by field, and exit 1 if they differ.

    Each is namespace:NAME or a .jsonl, .csv, .parquet or .duckdb file. What is only in A is missing, and
    what is only in B is extra. A CSV file may be a table of your own, as a spreadsheet saved it.
    """
    import msgspec

    from orderstate.analytics import summary
    from orderstate.analytics.comparison import Comparison
    from orderstate.analytics.csv_side import CsvOptions
    from orderstate.analytics.sides import open_side
    from orderstate.cli.progress import counting
    from orderstate.kafka.cluster import Cluster
    from orderstate.replay.display import printable
    from orderstate.tabular.tables import BY_ENTITY

    table, columns = BY_ENTITY[entity], dict(_pairs("--map", mapped))
    _check_fields("--map", columns, [column.name for column in table.columns])
    _check_fields("--ignore", ignore, list(_nested_names(table.columns)))
    options = CsvOptions(columns, {theirs: ours for ours, theirs in _pairs("--status", statuses)}, **csv)
    with counting("records") as tick:
        sides = [open_side(name, table, Cluster(settings), options, tick) for name in (a, b)]
        report = Comparison(table, sides[0], sides[1], ignore).run(tick)
    for note in sides[0].notes + sides[1].notes:
        click.echo(f"Note: {printable(note)}.", err=True)
    click.echo(msgspec.json.encode(report) if as_json else "\n".join(summary.lines(report, limit)))
    sys.exit(1 if report.differences else 0)


def _pairs(option: str, given: Iterable[str]) -> Iterator[tuple[str, str]]:
    for text in given:
        left, _, right = map(str.strip, text.partition("="))
        if not (left and right):
            raise click.UsageError(f"{option}: {text!r} needs a name on each side of =")
        yield left, right


def _nested_names(columns: Iterable["Column"]) -> Iterator[str]:
    for column in columns:
        yield column.name
        yield from _nested_names(column.parts)


def _check_fields(option: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            choices = get_close_matches(name, set(known), n=1) or dict.fromkeys(known)
            raise click.UsageError(f"{option}: there is no field {name!r}; try {', '.join(choices)}")
