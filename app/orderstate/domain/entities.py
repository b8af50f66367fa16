"""The one derivation, shared by the worker and by replay."""

from collections.abc import Callable
from typing import Any, NamedTuple

from orderstate.domain import subscriptions
from orderstate.domain.history import Ledger, Outcome
from orderstate.domain.observations import Entity, Observation
from orderstate.domain.orders import fold as orders
from orderstate.domain.orders.ledger import OrderLedger
from orderstate.domain.payouts import fold as payouts
from orderstate.domain.payouts.ledger import PayoutLedger


class Derivation(NamedTuple):
    ledger: type[Ledger]
    fold: Callable[[Any, Observation, Any], Outcome]


DERIVATIONS: dict[Entity, Derivation] = {
    "order": Derivation(OrderLedger, orders.fold),
    "subscription": Derivation(subscriptions.SubscriptionLedger, subscriptions.fold),
    "payout": Derivation(PayoutLedger, payouts.fold),
}


def is_stale(ledger: Ledger, seen: Observation) -> bool:
    """An older fetch never replaces a newer one, in whatever order they reach the entity."""
    return seen.ref is not None and seen.sequence <= ledger.sequences.get(seen.ref, 0)


def apply(ledger: Ledger, seen: Observation, latest: Any = None) -> Outcome:
    """Fold one observation, whose `position` and `policy` are set, into `ledger` in place.

    A caller that still has the state which this ledger last gave can pass it as `latest`, to save deriving it.
    """
    outcome = DERIVATIONS[seen.entity].fold(ledger, seen, latest)
    if seen.ref is not None:
        ledger.sequences[seen.ref] = seen.sequence
    if outcome.recorded:
        ledger.position = seen.position
    return outcome
