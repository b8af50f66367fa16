"""Export, diff and sql on the replay scenario's namespace. Each is timed from outside, and its answer checked."""

import json
import resource
from functools import partial

import click

from bench.histories import AMOUNT, REFUND, uniform
from bench.lab import Figures, Lab, Stage
from bench.report import print_results
from bench.scenarios.replay import fill, timed
from orderstate.errors import OrderstateError
from orderstate.tabular.files import SUFFIXES

MAPPING = ("--map", "order_id=Number", "--map", "amount_paid=Paid", "--currency", "USD")


@click.command()
@click.option("--orders", type=click.IntRange(10), default=1_000_000, show_default=True)
@click.pass_obj
def command(lab: Lab, orders: int) -> None:
    """Export to each format, compare, and query."""
    with lab.stage() as stage:
        fill(stage, uniform(orders))
        write_table(stage, orders)
        live = f"namespace:{stage.namespace}"
        trials = {f"export to {suffix}": partial(export, stage, orders, suffix) for suffix in SUFFIXES} | {
            "diff .jsonl with a namespace": partial(diff, stage, orders, "orders.jsonl", live),
            "diff .parquet with .duckdb": partial(diff, stage, orders, "orders.parquet", "orders.duckdb"),
            "diff a team's CSV with a namespace": partial(diff, stage, orders, "old.csv", live, *MAPPING),
            "sql": partial(query, stage, orders),
        }
        print_results(f"Analytics on {orders:,} orders", lab.repeat("export", trials))


def export(stage: Stage, orders: int, suffix: str) -> Figures:
    answer, figures = run(stage, "export", "--overwrite", "--to", f"orders{suffix}")
    return checked(answer["rows"]["orders"], orders, figures)


def diff(stage: Stage, orders: int, *arguments: str) -> Figures:
    answer, figures = run(stage, "diff", *arguments)
    return checked(answer["counts"]["same"], orders, figures)


def query(stage: Stage, orders: int) -> Figures:
    answer, figures = run(stage, "sql", "SELECT sum(amount_net) AS net FROM orders")
    return checked(answer["net"], orders * AMOUNT - len(range(0, orders, 10)) * REFUND, figures)


def run(stage: Stage, *arguments: str) -> tuple[dict, Figures]:
    before = cpu_seconds()
    output, figures = timed(stage, *arguments)
    return json.loads(output), {**figures, "CPU seconds": cpu_seconds() - before}


def cpu_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def checked(found: int, expected: int, figures: Figures) -> Figures:
    if found != expected:
        raise OrderstateError(f"The answer is {found}, not {expected}.")
    return figures


def write_table(stage: Stage, orders: int) -> None:
    rows = (f"order-{number};{AMOUNT // 100},00\n" for number in range(orders))
    (stage.folder / "old.csv").write_text("Number;Paid\n" + "".join(rows))
