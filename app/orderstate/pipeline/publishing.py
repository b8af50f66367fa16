"""An observation and its outcome as records of the public topics, for the worker and for replay."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain, repeat, starmap
from typing import Any, NamedTuple

import msgspec

from orderstate.domain.history import Outcome
from orderstate.domain.observations import Entity, Observation
from orderstate.kafka.encoding import Codec
from orderstate.kafka.partitioning import public_partition
from orderstate.kafka.topics import Topic, Topics
from orderstate.kafka.writing import Fields, Headers, Output
from orderstate.settings.model import Settings
from orderstate.times import to_iso

# A record, or None for a tombstone, with its topic before it and its key, partition and headers after.
Routed = tuple[Topic, object, bytes, int, Headers]
# What needs no encoding: a copy, or a tombstone.
READY = (bytes, type(None))


class Step(msgspec.Struct, gc=False):
    seen: Observation
    outcome: Outcome
    # As it was read, unless it has been changed since.
    encoded: bytes | None


class Destinations(NamedTuple):
    state: Topic
    facts: Topic | None = None
    entries: Topic | None = None


def destinations(topics: Topics) -> dict[Entity, Destinations]:
    return {
        "order": Destinations(topics.orders, topics.order_facts),
        "subscription": Destinations(topics.subscriptions),
        "payout": Destinations(topics.payouts, topics.payout_facts, topics.journal),
    }


class Publisher:
    def __init__(self, settings: Settings, topics: Topics) -> None:
        self._topics = topics
        self._destinations = destinations(topics)
        self._codecs = {topic: Codec(settings, topic) for topic in topics.fixed if topic.schema}

    def records(self, seen: Observation, outcome: Outcome) -> Iterator[Output]:
        for topic, record, key, partition, headers in self._routed(seen, outcome, seen):
            value = None if record is None else self._codecs[topic].encode(record)
            yield Output(topic.name, value, key, partition, headers)

    def records_in_bulk(self, steps: Iterable[Step]) -> Iterator[Fields]:
        """The same records, a topic at a time. An observation that is encoded as ours would be is copied."""
        header = self._codecs[self._topics.observations].header
        by_topic: defaultdict[Topic, list[Routed]] = defaultdict(list)
        for step in steps:
            recorded_as = step.encoded if step.encoded and step.encoded.startswith(header) else step.seen
            for routed in self._routed(step.seen, step.outcome, recorded_as):
                by_topic[routed[0]].append(routed)
        return chain.from_iterable(starmap(self._encoded, by_topic.items()))

    def _encoded(self, topic: Topic, routed: list[Routed]) -> Iterator[Fields]:
        _, records, keys, partitions, headers = zip(*routed, strict=True)
        encoded = self._codecs[topic].encode_all([each for each in records if not isinstance(each, READY)])
        values = (each if isinstance(each, READY) else next(encoded) for each in records)
        return zip(repeat(topic.name), values, keys, partitions, headers)

    def _routed(self, seen: Observation, outcome: Outcome, recorded_as: object) -> Iterator[Routed]:
        key = seen.key.encode()
        # Chosen here, so that partitions added to a topic by mistake cannot move a key.
        partition = public_partition(key, self._topics.partitions)
        state, facts, entries = self._destinations[seen.entity]
        if outcome.recorded:
            yield self._topics.observations, recorded_as, key, partition, ()
        if outcome.state is not None or outcome.tombstone:
            yield state, outcome.state, key, partition, ()
        if facts:
            for fact in outcome.facts:
                yield facts, fact, key, partition, _cloud_event(fact, seen)
        if entries:
            for entry in outcome.entries:
                yield entries, entry, key, partition, ()


def _cloud_event(fact: Any, seen: Observation) -> Headers:
    """The source names no namespace, because source and ID together must stay the same in a replay."""
    return [
        ("ce_specversion", "1.0"),
        ("ce_id", fact.id),
        ("ce_source", f"/orderstate/{seen.tenant}"),
        ("ce_type", fact.type),
        ("ce_subject", seen.entity_id),
        ("ce_time", to_iso(fact.occurred_at)),
        ("content-type", "application/avro"),
    ]
