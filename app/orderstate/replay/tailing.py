"""Any topic of a namespace, as JSON values."""

from base64 import b64encode
from collections.abc import Callable, Iterator
from difflib import get_close_matches
from functools import partial
from typing import Any

import msgspec
from confluent_kafka import Message

from orderstate.errors import OrderstateError, SettingsError
from orderstate.kafka.cluster import Cluster
from orderstate.kafka.encoding import Codec
from orderstate.kafka.reading import read
from orderstate.kafka.schemas import iso_times
from orderstate.kafka.topics import Topics
from orderstate.times import to_iso


def full_name(cluster: Cluster, given: str) -> str:
    """`given` may lack the namespace's prefix. Topics of other namespaces are out of reach."""
    topics = Topics(cluster.settings)
    prefix, raw = f"{topics.namespace}.", topics.webhooks.name
    known = {
        name.removeprefix(prefix): name
        for name in cluster.partition_counts()
        if name.startswith(prefix) or name == raw
    }
    if not known:
        raise OrderstateError(f"there is no namespace {topics.namespace} at {cluster.settings.brokers}")
    if raw in known.values():
        known["webhooks"] = raw
    if found := known.get(given) or known.get(given.removeprefix(prefix)):
        return found
    choices = get_close_matches(given.removeprefix(prefix), known, n=1)
    choices = choices or sorted(name for name in known if not name.startswith("internal."))
    raise SettingsError(f"namespace {topics.namespace} has no topic {given!r}; try {', '.join(choices)}")


def batches(cluster: Cluster, topic: str, follow: bool) -> Iterator[list[Message]]:
    partitions = cluster.partitions(topic)
    ends = None if follow else cluster.stable_offsets(partitions)
    return (batch for _, batch in read(cluster, ends, dict.fromkeys(partitions)))


def line_maker(cluster: Cluster, topic: str, envelope: bool) -> Callable[[Message], Any]:
    decode = _value_reader(cluster, topic)
    # A dead letter's reason is in its headers, and a changelog's value means nothing without its key.
    envelope |= topic == Topics(cluster.settings).dead_letters.name or topic.endswith("-changelog")

    def line(message: Message) -> Any:
        value = message.value()
        if envelope:
            return _enveloped(message, None if value is None else decode(value))
        return {"key": _text(message.key()), "tombstone": True} if value is None else decode(value)

    return line


def _value_reader(cluster: Cluster, name: str) -> Callable[[bytes], Any]:
    topics = Topics(cluster.settings)
    for topic in topics.fixed:
        if topic.name == name and topic.schema:
            return partial(_avro, Codec(cluster.settings, topic), iso_times(topic.schema))
    packed = name.startswith(f"{topics.namespace}.internal.") and name != topics.record.name
    return partial(_untyped, msgspec.msgpack.decode if packed else msgspec.json.decode)


def _enveloped(message: Message, value: Any) -> dict[str, Any]:
    return {
        "key": _text(message.key()),
        "partition": message.partition(),
        "offset": message.offset(),
        "timestamp": to_iso(message.timestamp()[1]),
        "headers": {name: _text(text) for name, text in dict(message.headers() or ()).items()},
        "value": value,
    }


def _avro(codec: Codec, convert: Callable[[Any], Any], value: bytes) -> Any:
    return convert(codec.decode(value))


def _untyped(decode: Callable[[bytes], Any], value: bytes) -> Any:
    """The raw topic and the dead letters hold whatever was sent."""
    try:
        return msgspec.Raw(msgspec.json.encode(decode(value)))
    except (ValueError, TypeError, RecursionError):
        return _text(value)


def _text(data: bytes | str | None) -> Any:
    try:
        return data.decode() if isinstance(data, bytes) else data
    except UnicodeDecodeError as error:
        return {"base64": b64encode(error.object).decode()}
