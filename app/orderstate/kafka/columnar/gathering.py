"""The domain's own records as an Arrow batch, a column at a time."""

from collections.abc import Sequence
from functools import cache
from itertools import accumulate, chain, count
from operator import attrgetter
from typing import Any

import pyarrow as pa

from orderstate.kafka.columnar.types import arrow_type
from orderstate.kafka.columns import Column, columns_of


def gather(schema: str, records: Sequence[object]) -> Any:
    """From records that have the schema's fields as attributes."""
    return pa.RecordBatch.from_struct_array(_struct(columns_of(schema), records))


def _struct(parts: Sequence[Column], records: Sequence[object]) -> Any:
    arrays = [_array(part, list(map(attrgetter(part.name), records))) for part in parts]
    return pa.StructArray.from_arrays(arrays, [part.name for part in parts])


def _array(column: Column, values: list[Any]) -> Any:
    if not values:
        return _empty(column)
    if column.is_table:
        offsets = pa.array(list(accumulate(map(len, values), initial=0)), pa.int32())
        return pa.ListArray.from_arrays(offsets, _array(column.parts[0], list(chain.from_iterable(values))))
    if column.kind != "record":
        return _required(column, pa.array(values, arrow_type(column)))
    present, place = [value for value in values if value is not None], count()
    if len(present) == len(values):
        return _struct(column.parts, values)
    places = pa.array([None if value is None else next(place) for value in values], pa.int32())
    return _required(column, _array(column, present).take(places))


def _required(column: Column, array: Any) -> Any:
    """pyruhvro would write a zero for what is missing."""
    if array.null_count and not column.nullable:
        raise ValueError(f"{column.name} is missing")
    return array


@cache
def _empty(column: Column) -> Any:
    return pa.array([], arrow_type(column))
