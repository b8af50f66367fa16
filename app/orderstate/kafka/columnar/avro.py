"""Avro records, without their headers, to and from an Arrow batch of plain types."""

import json
from functools import cache
from typing import Any

import pyruhvro

from orderstate.kafka.columns import Column, columns_of


def decode(schema: str, bodies: list[bytes]) -> Any:
    """Raises ValueError for damaged bytes."""
    batch = pyruhvro.deserialize_array(bodies, _plain_text(schema))
    batch.validate(full=True)  # pyruhvro does not check that text is UTF-8.
    return batch


def encode(schema: str, batch: Any) -> list[bytes]:
    (bodies,) = pyruhvro.serialize_record_batch(batch, _plain_text(schema), 1)
    found: list[bytes] = bodies.to_pylist()
    return found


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
