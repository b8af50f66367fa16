"""Records in runs that are long enough to be worth a call, and small enough to hold decoded."""

from collections.abc import Callable, Iterator, Sequence, Sized
from operator import attrgetter
from typing import TypeVar

from orderstate.kafka.columns import columns_of

T = TypeVar("T")
Encoded = TypeVar("Encoded", bound=Sized)

MAX_RECORDS, MAX_BYTES, MAX_ITEMS = 1000, 2 << 20, 20_000


def encoded_strides(values: Sequence[Encoded]) -> Iterator[Sequence[Encoded]]:
    return _strides(values, lambda run: sum(map(len, run)) > MAX_BYTES)


def record_strides(schema: str, records: Sequence[T]) -> Iterator[Sequence[T]]:
    """An order's states share their payments, so they are small until they are written out."""
    lists = [attrgetter(column.name) for column in columns_of(schema) if column.is_table]
    return _strides(records, lambda run: sum(sum(map(len, map(get, run))) for get in lists) > MAX_ITEMS)


def _strides(records: Sequence[T], too_large: Callable[[Sequence[T]], bool]) -> Iterator[Sequence[T]]:
    def halved(run: Sequence[T]) -> Iterator[Sequence[T]]:
        if (middle := len(run) // 2) and too_large(run):
            yield from halved(run[:middle])
            yield from halved(run[middle:])
        else:
            yield run

    for start in range(0, len(records), MAX_RECORDS):
        yield from halved(records[start : start + MAX_RECORDS])
