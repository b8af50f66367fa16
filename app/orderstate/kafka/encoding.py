"""Public records as Avro: in Confluent's framing with a schema registry, else in the single-object encoding."""

from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from importlib.util import find_spec
from io import BytesIO
from itertools import chain
from typing import Any, TypeVar

import fastavro
import msgspec

from orderstate.errors import OrderstateError, SettingsError
from orderstate.kafka import registry
from orderstate.kafka.schemas import (
    Form,
    converter,
    fingerprint_of,
    parse_plain,
    plain_schema,
    released_texts,
    schema_text,
)
from orderstate.kafka.strides import encoded_strides, record_strides
from orderstate.kafka.topics import Topic
from orderstate.settings.model import Settings

__all__ = ["Codec", "plain_schema", "schema_text"]

T = TypeVar("T")

SINGLE_OBJECT_MARKER, SINGLE_OBJECT_HEADER = b"\xc3\x01", 10
CONFLUENT_MARKER, CONFLUENT_HEADER = b"\x00", 5


@cache
def has_columnar() -> bool:
    """With the analytics extra, many records are encoded or decoded in a fraction of the time."""
    return all(map(find_spec, ("pyarrow", "pyruhvro")))


class Codec:
    """Encodes and decodes the values of one public topic. Only encoding ever writes to a registry."""

    def __init__(self, settings: Settings, topic: Topic) -> None:
        assert topic.schema is not None
        self._settings = settings
        self._topic = topic.name
        self._name = topic.schema
        self._schema = plain_schema(topic.schema)
        self._tagged = converter(topic.schema, Form(tagged_unions=True))
        self._writers: dict[bytes, tuple[Any, Any]] = {}

    @cached_property
    def header(self) -> bytes:
        if not self._settings.schema_registry_url:
            return SINGLE_OBJECT_MARKER + fingerprint_of(self._schema)
        schema_id = self._registry().schema_id(f"{self._topic}-value", schema_text(self._name))
        return CONFLUENT_MARKER + schema_id.to_bytes(4)

    def encode(self, record: object) -> bytes:
        return self.header + self._body(msgspec.to_builtins(record))

    def decode(self, value: bytes) -> dict[str, Any]:
        """In this version's schema, whichever wrote it."""
        buffer = BytesIO(value)
        writer, reader = self._schemas_of(buffer.read(_header_size(value)))
        try:
            return fastavro.schemaless_reader(buffer, writer, reader)  # type: ignore[return-value]
        except Exception as error:  # Damaged bytes fail in many ways.
            raise self._unreadable(error) from None

    def encode_all(self, records: Sequence[object]) -> Iterator[bytes]:
        if not has_columnar():
            return map(self.encode, records)
        from orderstate.kafka.columnar.avro import encode
        from orderstate.kafka.columnar.gathering import gather

        runs = (encode(self._name, gather(self._name, run)) for run in record_strides(self._name, records))
        return map(self.header.__add__, chain.from_iterable(runs))

    def decode_all(self, values: Sequence[bytes]) -> Iterator[dict[str, Any]]:
        if not has_columnar():
            return map(self.decode, values)
        return chain.from_iterable(batch.to_pylist() for batch in self.arrow_batches(values))

    def decode_as(self, shape: type[T], values: Sequence[bytes]) -> list[T]:
        """Raises msgspec.ValidationError for a record that does not fit."""
        if not has_columnar():
            return [msgspec.convert(self.decode(value), shape) for value in values]
        from orderstate.kafka.columnar.scattering import scatter

        return list(chain.from_iterable(scatter(batch, shape) for batch in self.arrow_batches(values)))

    def arrow_batches(self, values: Sequence[bytes]) -> Iterator[Any]:
        from orderstate.kafka.columnar.avro import decode

        for run in encoded_strides(values):
            bodies = self._bodies(run)
            try:
                yield decode(self._name, bodies)
            except ValueError as error:
                raise self._unreadable(error) from None

    def _body(self, fields: dict[str, Any]) -> bytes:
        buffer = BytesIO()
        fastavro.schemaless_writer(buffer, self._schema, self._tagged(fields))
        return buffer.getvalue()

    def _bodies(self, values: Sequence[bytes]) -> list[bytes]:
        """Without their headers, and in this version's schema."""
        size = _header_size(values[-1])
        header = values[-1][:size]
        current = self._schemas_of(header)[1] is None
        return [
            value[size:] if current and value.startswith(header) else self._body(self.decode(value))
            for value in values
        ]

    def _unreadable(self, error: Exception) -> OrderstateError:
        return OrderstateError(f"a record on {self._topic} is unreadable: {type(error).__name__}")

    def _schemas_of(self, header: bytes) -> tuple[Any, Any]:
        """Resolving one schema against another is slow, so there is a reader's only where they differ."""
        if header not in self._writers:
            writer = self._writer_schema(header)
            same = fingerprint_of(writer) == fingerprint_of(self._schema)
            self._writers[header] = (self._schema, None) if same else (writer, self._schema)
        return self._writers[header]

    def _writer_schema(self, header: bytes) -> Any:
        if header[:1] == CONFLUENT_MARKER:
            return parse_plain(self._registry().schema_text(int.from_bytes(header[1:])))
        if not header.startswith(SINGLE_OBJECT_MARKER):
            raise OrderstateError(
                f"a record on {self._topic} is not Avro: something else writes to that topic"
            )
        for schema in map(parse_plain, [schema_text(self._name), *released_texts(self._name)]):
            if header == SINGLE_OBJECT_MARKER + fingerprint_of(schema):
                return schema
        raise OrderstateError(
            f"a record on {self._topic} has a schema that this version lacks: upgrade orderstate"
        )

    def _registry(self) -> registry.Registry:
        if not self._settings.schema_registry_url:
            raise SettingsError(
                f"{self._topic} was written with a registry: set ORDERSTATE_SCHEMA_REGISTRY_URL"
            )
        return registry.connect(self._settings.schema_registry_url, self._settings.schema_registry_auth)


def _header_size(value: bytes) -> int:
    return CONFLUENT_HEADER if value[:1] == CONFLUENT_MARKER else SINGLE_OBJECT_HEADER
