"""The committed records of a public topic, decoded. Times stay epoch milliseconds."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import compress
from typing import Any

from confluent_kafka import Message

from orderstate.errors import OrderstateError
from orderstate.kafka.cluster import Cluster, Partition
from orderstate.kafka.encoding import Codec
from orderstate.kafka.partitioning import public_partition
from orderstate.kafka.reading import read
from orderstate.kafka.topics import Topic

Row = dict[str, Any]


class PublicTopic:
    """A snapshot: it reads up to where the topic ended when this was made, or up to `ends`."""

    def __init__(self, cluster: Cluster, topic: Topic, ends: Mapping[Partition, int] | None = None) -> None:
        self._cluster = cluster
        self.name = topic.name
        self.codec = Codec(cluster.settings, topic)
        self.ends = dict(ends or cluster.stable_offsets(cluster.partitions(topic.name)))

    def batches(
        self, partition: Partition, start: int | None = None, end: int | None = None
    ) -> Iterator[list[Message]]:
        """Undecoded, in order."""
        return batches(self._cluster, partition, start, self.ends[partition] if end is None else end)

    def records(self) -> Iterator[tuple[str, Row | None]]:
        """Every key and value, in order for each key. A tombstone's value is None."""
        for _, batch in read(self._cluster, self.ends, dict.fromkeys(self.ends)):
            for message in batch:
                value = message.value()
                yield (message.key() or b"").decode(), None if value is None else self.codec.decode(value)

    def latest(self) -> Iterator[tuple[str, Row]]:
        """The last value of each key that has no tombstone. It holds one partition at a time, undecoded."""
        for partition in sorted(self.ends):
            for key, value in self.latest_bytes(partition).items():
                yield key.decode(), self.codec.decode(value)

    def latest_bytes(self, partition: Partition) -> dict[bytes, bytes]:
        return latest_values(self._cluster, partition, self.ends[partition])

    def messages_of(self, key: str) -> list[Message]:
        """Reads only the key's partition, and decodes nothing."""
        wanted = _utf8(key)
        partition = (self.name, public_partition(wanted, len(self.ends)))
        return [
            message
            for batch in self.batches(partition)
            for message in compress(batch, [found == wanted for found in map(Message.key, batch)])
        ]

    def get(self, key: str) -> Row | None:
        messages = self.messages_of(key)
        value = messages[-1].value() if messages else None
        return None if value is None else self.codec.decode(value)


def batches(
    cluster: Cluster, partition: Partition, start: int | None = None, end: int | None = None
) -> Iterator[list[Message]]:
    """Of any topic. With no `end` it reads all that is written so far, waiting for open transactions."""
    ends = cluster.end_offsets([partition]) if end is None else {partition: end}
    return (batch for _, batch in read(cluster, ends, {partition: start}) if batch)


def latest_values(cluster: Cluster, partition: Partition, end: int | None = None) -> dict[bytes, bytes]:
    values: dict[bytes | None, bytes | None] = {}
    for batch in batches(cluster, partition, None, end):
        values.update(zip(map(Message.key, batch), map(Message.value, batch), strict=True))
    return {key: value for key, value in values.items() if key is not None and value is not None}


def values_of(messages: Iterable[Message]) -> list[bytes]:
    """For a topic that has no tombstones, where an absent value is as unreadable as an empty one."""
    return [value or b"" for value in map(Message.value, messages)]


def containing(text: str, batch: list[Message]) -> list[Message]:
    """Avro stores strings as they are, so this finds the few records worth decoding."""
    search = re.compile(re.escape(text.encode())).search  # Twice as fast as `in`, for bytes.
    return list(compress(batch, map(search, values_of(batch))))


def _utf8(key: str) -> bytes:
    try:
        return key.encode()
    except UnicodeError:
        raise OrderstateError(f"{key!r} is not valid Unicode, so it is nobody's ID") from None
