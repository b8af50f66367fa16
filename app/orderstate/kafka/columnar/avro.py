"""Avro records, without their headers, to and from an Arrow batch of plain types."""

from functools import cache
from typing import Any

import pyruhvro

from orderstate.kafka.schemas import plain_text, schema_text


def decode(schema: str, bodies: list[bytes]) -> Any:
    """Raises ValueError for damaged bytes."""
    batch = pyruhvro.deserialize_array(bodies, _text(schema))
    batch.validate(full=True)  # pyruhvro does not check that text is UTF-8.
    return batch


def encode(schema: str, batch: Any) -> list[bytes]:
    (bodies,) = pyruhvro.serialize_record_batch(batch, _text(schema), 1)
    found: list[bytes] = bodies.to_pylist()
    return found


@cache
def _text(schema: str) -> str:
    return plain_text(schema_text(schema))
