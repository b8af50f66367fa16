"""Keeps a replayed namespace from saying `order.paid` where its source has not.

A corrected derivation may ship an order that the live one never did. Deep in the replayed history, that fact
would be missed by consumers, who start at the end. So it is recorded as paused instead, and the first worker
after a promotion ships the order, if that is still safe.
"""

from itertools import chain

import msgspec
from msgspec.structs import replace

from orderstate.domain.history import Outcome
from orderstate.domain.observations import Observation, Policy
from orderstate.domain.orders.ledger import OrderLedger
from orderstate.domain.records import entity_key
from orderstate.kafka.cluster import Cluster
from orderstate.kafka.encoding import Codec
from orderstate.kafka.records import batches, containing, values_of
from orderstate.kafka.topics import Topics
from orderstate.replay.rebuild import History

PAID = "order.paid"
ALREADY = -1


def shipped_at(source: Cluster, partition: int) -> dict[str, int]:
    """When each order's `order.paid` was recorded. It reads to the very end, so no observation is ahead of it."""
    topic = Topics(source.settings).order_facts
    if (topic.name, partition) not in source.partitions(topic.name):
        return {}  # It was added to the observations by mistake, and no worker wrote to it.
    codec = Codec(source.settings, topic)
    candidates = (values_of(containing(PAID, batch)) for batch in batches(source, (topic.name, partition)))
    facts = chain.from_iterable(map(codec.decode_all, candidates))
    return {entity_key(f["tenant"], f["order_id"]): f["recorded_at"] for f in facts if f["type"] == PAID}


class Shipments:
    def __init__(self, source: Cluster, partition: int) -> None:
        self._awaited = shipped_at(source, partition)
        self.held_back: set[str] = set()
        # The last observation that was changed here.
        self.amended: Observation | None = None

    def apply(self, history: History, seen: Observation) -> Outcome:
        """Depends only on the source's history up to `seen`, so that a resumed replay decides alike."""
        ledger = history.ledger
        if not isinstance(ledger, OrderLedger) or ledger.shipped or history.partial or self._may_ship(seen):
            return history.apply(seen)
        before = msgspec.msgpack.encode(ledger)
        outcome = history.apply(seen)
        if not ledger.shipped or seen.kind == "shipped":
            return outcome
        self.held_back.add(seen.key)
        history.ledger = msgspec.msgpack.decode(before, type=OrderLedger)
        _pause(seen)
        self.amended = seen
        return history.apply(seen)

    def _may_ship(self, seen: Observation) -> bool:
        """From the observation at which the source shipped it."""
        key = seen.key
        if self._awaited.get(key) == seen.observed_at:
            self._awaited[key] = ALREADY
            self.held_back.discard(key)
        return self._awaited.get(key) == ALREADY


def _pause(seen: Observation) -> None:
    """In the observation itself, so that the new log replays to what the new topics hold."""
    seen.policy = replace(seen.policy or Policy(), paused=True)
    if seen.kind == "release":  # It did nothing in the source, and would override the pause.
        seen.kind = "policy"
