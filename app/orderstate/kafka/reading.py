"""Reads committed records up to known positions, in batches, without joining a group."""

from collections.abc import Iterator, Mapping
from contextlib import closing
from itertools import groupby
from time import monotonic

from confluent_kafka import KafkaError, KafkaException, Message, TopicPartition

from orderstate.kafka.cluster import Cluster, KafkaUnavailable, Partition

BATCH = 5000
# librdkafka counts only values against its limit in bytes, and spends more than that on each small record.
PREFETCH = 10_000
# Longer than any transaction of ours can stay open.
STALL_SECONDS = 90.0


def runs(messages: list[Message]) -> Iterator[tuple[Partition, list[Message]]]:
    """Neighbouring messages of one partition, found without a Python call for each."""
    for topic, of_topic in groupby(messages, Message.topic):
        for partition, run in groupby(of_topic, Message.partition):
            yield (topic, partition), list(run)  # type: ignore[misc]


def read(
    cluster: Cluster, ends: Mapping[Partition, int] | None, starts: Mapping[Partition, int | None]
) -> Iterator[tuple[Partition, list[Message]]]:
    """Records in [start, end) of each partition; from the beginning where the start is None.

    With no `ends` it follows for ever. While it waits it yields empty lists, so the caller can stop.
    """
    # A consumer that is left to find the beginning takes half a second over it.
    offsets = cluster.first_offsets(partition for partition, start in starts.items() if start is None)
    offsets |= {partition: start for partition, start in starts.items() if start is not None}
    left = {partition for partition, start in offsets.items() if ends is None or start < ends[partition]}
    if not left:
        return
    config = {
        "enable.partition.eof": True,
        "fetch.wait.max.ms": 20 if ends else 250,
        "queued.min.messages": PREFETCH,
    }
    with cluster.explained(), closing(cluster.consumer(config)) as consumer:
        consumer.assign([TopicPartition(*partition, offsets[partition]) for partition in left])
        progressed = monotonic()
        while left:
            messages = consumer.consume(BATCH, 0.02 if ends else 0.2)
            if messages:
                progressed = monotonic()
            elif ends and monotonic() - progressed > STALL_SECONDS:
                raise KafkaUnavailable(f"reading {min(left)[0]} made no progress for {STALL_SECONDS:.0f} s")
            else:
                yield min(left), []
            for partition, run in runs(messages):
                records, position = _records(run)
                if partition not in left:
                    continue
                if ends and position >= ends[partition]:
                    left.remove(partition)
                    consumer.pause([TopicPartition(*partition)])
                    records = [record for record in records if offset_of(record) < ends[partition]]
                yield partition, records


def read_topic(cluster: Cluster, topic: str, partition: int | None = None) -> Iterator[Message]:
    """Everything committed so far, in order within each partition."""
    partitions = [found for found in cluster.partitions(topic) if partition in (None, found[1])]
    for _, records in read(cluster, cluster.stable_offsets(partitions), dict.fromkeys(partitions)):
        yield from records


def offset_of(message: Message) -> int:
    return message.offset() or 0


def _records(run: list[Message]) -> tuple[list[Message], int]:
    """Transaction markers take offsets too, so only an end-of-partition event shows the true position."""
    if not any(map(Message.error, run)):
        return run, offset_of(run[-1]) + 1
    for error in map(Message.error, run):
        if error and error.code() != KafkaError._PARTITION_EOF:
            raise KafkaException(error)
    last = run[-1]
    return [message for message in run if not message.error()], offset_of(last) + (not last.error())
