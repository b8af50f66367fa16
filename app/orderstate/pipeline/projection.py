"""What the owner of an order, or of any other entity, does with an observation."""

from collections.abc import Callable, Mapping
from typing import Any

from msgspec.structs import replace

from orderstate import metrics
from orderstate.domain import entities
from orderstate.domain.history import Ledger, Outcome, Refused
from orderstate.domain.observations import Entity, Observation, Policy
from orderstate.domain.payouts.inputs import Terms
from orderstate.engine.tables import Table
from orderstate.kafka.writing import Output
from orderstate.pipeline.dead_letters import DeadLetters
from orderstate.pipeline.links import Handback
from orderstate.pipeline.publishing import Publisher
from orderstate.providers.base import Notice

# Called inside the transaction, with the shard and the entity's ledger after the observation.
Listener = Callable[[int, Observation, Any, Outcome], None]


class Projector:
    def __init__(
        self,
        ledgers: Mapping[Entity, Table[Any]],
        policy: Policy,
        publisher: Publisher,
        publish: Callable[[Output], None],
        hand_back: Callable[[str, Handback], None],
        dead_letters: DeadLetters,
    ) -> None:
        self.ledgers = ledgers
        self.policy = policy
        self.listeners: list[Listener] = []
        # Given an observation of a payout and the cutover.
        self.payout_terms: Callable[[Observation, int], Terms] = lambda *_: Terms()
        self._publisher = publisher
        self._publish = publish
        self._hand_back = hand_back
        self._dead_letters = dead_letters

    def project(self, shard: int, seen: Observation) -> None:
        rows, key = self.ledgers[seen.entity].at(shard), seen.key
        ledger: Ledger = rows.get(key) or entities.DERIVATIONS[seen.entity].ledger()
        if entities.is_stale(ledger, seen):
            return
        if seen.kind == "payment_left":
            self._answer_move(ledger, seen)
        seen.position, seen.policy = ledger.position + 1, self.policy
        if seen.payout is not None:
            seen.payout = replace(seen.payout, terms=self.payout_terms(seen, self.policy.facts_from))
        try:
            outcome = entities.apply(ledger, seen)
        except Refused as refused:
            self._dead_letters.notice(Notice(seen.ref or key, thorough=True), f"refused: {refused}")
            return
        rows[key] = ledger
        self._announce(shard, seen, ledger, outcome)

    def _answer_move(self, ledger: Any, seen: Observation) -> None:
        assert seen.ref is not None and seen.payment is not None
        key = seen.payment.key
        payment = ledger.holdings[key].payment if key in ledger.holdings else None
        self._hand_back(seen.ref, Handback(seen.ref, seen.sequence, payment, key in ledger.spent))

    def _announce(self, shard: int, seen: Observation, ledger: Ledger, outcome: Outcome) -> None:
        outcome.facts = list(outcome.facts)  # They are read several times.
        for output in self._publisher.records(seen, outcome):
            self._publish(output)
        metrics.OBSERVATIONS.labels(seen.entity).inc()
        for fact in outcome.facts:
            metrics.FACTS.labels(fact.type).inc()
        for listener in self.listeners:
            listener(shard, seen, ledger, outcome)
