"""Many records at once, between Avro, Arrow and the domain's own. It needs the analytics extra.

Times stay epoch milliseconds, and every integer is 64 bits wide, because pyruhvro would cut a wider `int` short.
"""

import json
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import accumulate, chain, count
from operator import attrgetter
from typing import Any

import pyarrow as pa
import pyruhvro

from orderstate.kafka.columns import Column, columns_of

Batch = Any

PLAIN = {"string": pa.string(), "boolean": pa.bool_()} | dict.fromkeys(
    ("long", "int", "timestamp-millis"), pa.int64()
)


def arrow_type(column: Column, scalars: Mapping[str, Any] = PLAIN) -> Any:
    if column.kind == "array":
        return pa.list_(arrow_type(column.parts[0], scalars))
    if column.kind == "record":
        return pa.struct([(part.name, arrow_type(part, scalars)) for part in column.parts])
    return scalars[column.kind]


def decode(schema: str, bodies: list[bytes]) -> Batch:
    """Raises ValueError for damaged bytes."""
    batch = pyruhvro.deserialize_array(bodies, _plain_text(schema))
    batch.validate(full=True)  # pyruhvro does not check that text is UTF-8.
    return batch


def encode(schema: str, batch: Batch) -> list[bytes]:
    (bodies,) = pyruhvro.serialize_record_batch(batch, _plain_text(schema), 1)
    found: list[bytes] = bodies.to_pylist()
    return found


def gather(schema: str, records: Sequence[object]) -> Batch:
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


@cache
def _plain_text(schema: str) -> str:
    return json.dumps(_avro_type(Column(schema, "record", False, columns_of(schema)), schema))


def _avro_type(column: Column, path: str) -> Any:
    plain: Any = column.kind if column.kind in ("string", "boolean") else "long"
    parts = {part.name: _avro_type(part, f"{path}_{part.name}") for part in column.parts}
    if column.kind == "array":
        plain = {"type": "array", "items": parts["item"]}
    elif column.kind == "record":
        plain = {"type": "record", "name": path, "fields": [{"name": n, "type": t} for n, t in parts.items()]}
    return ["null", plain] if column.nullable else plain
