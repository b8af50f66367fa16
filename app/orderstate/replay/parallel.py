"""Partitions are independent, so each core takes one at a time."""

import gc
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import FIRST_EXCEPTION, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from typing import Any, TypeVar

from orderstate.errors import OrderstateError
from orderstate.kafka.allocator import tune_allocator
from orderstate.replay.plan import Span
from orderstate.replay.rebuild import Tick

T = TypeVar("T")
Job = Callable[[Span, Tick], T]

# Below this many records, starting the processes takes longer than they save.
WORTH_PROCESSES = 30_000
# Each holds up to a few hundred MB.
DEFAULT_JOBS = min(os.cpu_count() or 1, 4)

_progress: Any = None


def run_spans(job: Job[T], spans: Sequence[Span], tick: Tick, jobs: int | None = None) -> list[T]:
    small = sum(span.end - span.start for span in spans) < WORTH_PROCESSES
    processes = min(jobs or (1 if small else DEFAULT_JOBS), len(spans))
    if processes <= 1:
        return [job(span, tick) for span in spans]
    try:
        return _in_processes(job, spans, tick, processes)
    except BrokenProcessPool:
        raise OrderstateError("a reading process was killed: run the same command again") from None


def _in_processes(job: Job[T], spans: Sequence[Span], tick: Tick, processes: int) -> list[T]:
    context = multiprocessing.get_context("spawn")  # Kafka clients have threads, which a fork would lose.
    progress, shown = context.Value("q", 0), 0
    abandoned, abandon = context.Pipe(duplex=False)
    with ProcessPoolExecutor(processes, context, _start, (progress, abandoned)) as pool, abandon:
        futures = [pool.submit(job, span, _tick) for span in spans]
        while True:
            done, pending = wait(futures, 0.2, FIRST_EXCEPTION)
            results = [future.result() for future in done]
            now = progress.value
            tick(now - shown)
            shown = now
            if not pending:
                pool.shutdown()
                return results


def _start(progress: Any, abandoned: Any) -> None:
    """The pipe closes however the parent ends, so that no process goes on writing without it."""
    global _progress
    _progress = progress
    tune_allocator()
    gc.set_threshold(100_000)  # Records make no cycles, so the default's many passes find nothing.
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def leave_with_parent() -> None:
        abandoned.poll(None)
        os._exit(1)

    threading.Thread(target=leave_with_parent, daemon=True).start()


def _tick(count: int) -> None:
    with _progress.get_lock():
        _progress.value += count
