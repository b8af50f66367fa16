"""Replay, `get` and `explain` on a namespace of many orders.

The namespace is written by the worker's own derivation and publisher, without the refetches. Every command is
timed from outside, start-up included, and its answer is checked.
"""

import json
import os
import subprocess
import sys
import time
from functools import partial

import click
import psutil

from bench import histories
from bench.histories import AMOUNT, REFUND
from bench.lab import Figures, Lab, Stage
from bench.report import print_results
from bench.topics import PARTITIONS
from orderstate.domain import entities
from orderstate.errors import OrderstateError
from orderstate.kafka import namespace
from orderstate.kafka.cluster import Cluster
from orderstate.kafka.topics import Topics, ensure
from orderstate.kafka.writing import Writer
from orderstate.pipeline.publishing import Publisher
from orderstate.settings.model import Settings

LOOKUPS = {"get": ("get",), "get --at": ("get", "--at", "0s"), "explain": ("explain",)}


@click.command()
@click.option("--orders", type=click.IntRange(10), default=1_000_000, show_default=True)
@click.option("--varied", is_flag=True, help=histories.varied.__doc__)
@click.pass_obj
def command(lab: Lab, orders: int, varied: bool) -> None:
    """Replay into a file and a namespace, and look up one order."""
    with lab.stage() as stage:
        observations = fill(stage, histories.varied(orders) if varied else histories.uniform(orders))
        file = str(stage.folder / "orders.jsonl")
        replays = {
            "to .jsonl": ("--to", file),
            "to .jsonl, one process": ("--to", file, "--jobs", "1"),
            "to .parquet": ("--to", str(stage.folder / "orders.parquet")),
            "to a namespace": ("--to", f"namespace:{stage.namespace}-copy"),
        }
        trials = {name: partial(replay, stage, orders, observations, how) for name, how in replays.items()}
        print_results(f"Replay of {observations:,} observations", lab.repeat("replay", trials))
        trials = {name: partial(look_up, stage, how) for name, how in LOOKUPS.items()}
        print_results(f"One of {orders:,} orders", lab.repeat("look-up", trials))


def replay(stage: Stage, orders: int, observations: int, arguments: tuple[str, ...]) -> Figures:
    output, figures = timed(stage, "replay", "--overwrite", *arguments)
    counts = json.loads(output)["counts"]
    if (counts["states"], counts["observations"]) != (orders, observations):
        raise OrderstateError(f"The replay counted {counts}.")
    return {"observations/s": observations / figures["seconds"], **figures}


def look_up(stage: Stage, arguments: tuple[str, ...]) -> Figures:
    output, figures = timed(stage, *arguments, "order-0")
    if str(AMOUNT - REFUND) not in output:
        raise OrderstateError(f"The answer lacks the order's net amount: {output}")
    return figures


def timed(stage: Stage, *arguments: str) -> tuple[str, Figures]:
    env = {name: value for name, value in os.environ.items() if not name.startswith("ORDERSTATE_")}
    place = ("--brokers", stage.topics.brokers, "--namespace", stage.namespace, "--json")
    program, started, peak = [sys.executable, "-m", "orderstate", *arguments, *place], time.monotonic(), 0
    cpu_before = sum(os.times()[2:4])
    with psutil.Popen(
        program, env=env, cwd=stage.folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        while True:
            try:
                output, errors = process.communicate(timeout=0.2)
                break
            except subprocess.TimeoutExpired:
                peak = max(peak, resident_bytes(process))
    if process.returncode:
        raise OrderstateError(errors.decode())
    seconds, cpu = time.monotonic() - started, sum(os.times()[2:4]) - cpu_before
    return output.decode(), {"seconds": seconds, "CPU seconds": cpu, "peak MB": peak / 1e6}


def resident_bytes(process: psutil.Process) -> int:
    try:
        return sum(each.memory_info().rss for each in (process, *process.children(recursive=True)))
    except psutil.NoSuchProcess:
        return 0


def fill(stage: Stage, log: histories.Log) -> int:
    """Returns the number of observations."""
    settings = Settings(brokers=stage.topics.brokers, namespace=stage.namespace, partitions=PARTITIONS)
    cluster, topics, written = Cluster(settings), Topics(settings), 0
    namespace.open_for_worker(cluster)
    ensure(cluster, topics.fixed)
    publisher = Publisher(settings, topics)
    with Writer(cluster) as writer:
        for ledger, seen in log:
            writer.write_all(publisher.records(seen, entities.apply(ledger, seen)))
            written += 1
    return written
