"""One entity's state and history, read from its own partition alone."""

from collections.abc import Iterator
from typing import NamedTuple

import msgspec
from confluent_kafka import Message

from orderstate.domain import entities
from orderstate.domain.history import Outcome
from orderstate.domain.observations import Entity, Observation
from orderstate.domain.records import entity_key
from orderstate.errors import OrderstateError
from orderstate.kafka.cluster import Cluster
from orderstate.kafka.records import PublicTopic, Row
from orderstate.kafka.schemas import iso_times
from orderstate.kafka.topics import Topic, Topics
from orderstate.pipeline.publishing import destinations
from orderstate.replay.observations import ERASE, ObservationLog
from orderstate.times import to_iso


class NotFound(OrderstateError):
    """The entity never existed, had no state at the time, or was erased."""


class Step(NamedTuple):
    message: Message
    seen: Observation
    outcome: Outcome


class Lookup:
    """States come back as JSON shows them, with ISO 8601 times."""

    def __init__(self, cluster: Cluster, entity: Entity, tenant: str, entity_id: str) -> None:
        self._cluster = cluster
        self._entity = entity
        self._name = f"{entity} {entity_id!r} in tenant {tenant!r} of namespace {cluster.settings.namespace}"
        self.key = entity_key(tenant, entity_id)
        self.topics = Topics(cluster.settings)
        self.destinations = destinations(self.topics)[entity]

    def current(self) -> Row:
        state = PublicTopic(self._cluster, self.destinations.state).get(self.key)
        if state is None:
            raise NotFound(f"there is no {self._name}")
        return self._with_iso_times(state)

    def at(self, moment: int) -> Row:
        state = None
        for _, seen, outcome in self.steps():
            if seen.observed_at > moment:
                break
            if outcome.state is not None or outcome.tombstone:
                state = outcome.state
        if state is None:
            raise NotFound(f"at {to_iso(moment)} there was no {self._name}")
        return self._with_iso_times(state)

    def steps(self) -> Iterator[Step]:
        ledger = entities.DERIVATIONS[self._entity].ledger()
        return (Step(message, seen, entities.apply(ledger, seen)) for message, seen in self._history())

    def _history(self) -> list[tuple[Message, Observation]]:
        log = ObservationLog(self._cluster)
        found = [(message, log.observation(message)) for message in log.messages_of(self.key)]
        history = [(message, seen) for message, seen in found if seen.entity == self._entity]
        if not history:
            raise NotFound(f"there is no {self._name}")
        if history[0][1].position > 1 and history[-1][1].kind != ERASE:
            raise OrderstateError(f"the start of the history is missing for the {self._name}")
        if history[-1][1].kind == ERASE:
            raise NotFound(f"the {self._name} was erased at {to_iso(history[-1][1].observed_at)}")
        return history

    def _with_iso_times(self, state: object) -> Row:
        return as_json(self.destinations.state, state)


def as_json(topic: Topic, record: object) -> Row:
    assert topic.schema is not None
    row: Row = iso_times(topic.schema)(msgspec.to_builtins(record))
    return row
