"""A subscription's state is its latest observation."""

from msgspec.structs import asdict

from orderstate.domain.history import Ledger, Outcome
from orderstate.domain.observations import Observation, Subscription


class SubscriptionState(Subscription, kw_only=True):
    tenant: str
    subscription_id: str
    revision: int
    observed_at: int


class SubscriptionLedger(Ledger):
    subscription: Subscription | None = None


def fold(ledger: SubscriptionLedger, seen: Observation, latest: object) -> Outcome:
    if seen.subscription is None or seen.subscription == ledger.subscription:
        return Outcome()
    ledger.subscription = seen.subscription
    ledger.revision += 1
    state = SubscriptionState(
        **asdict(seen.subscription),
        tenant=seen.tenant,
        subscription_id=seen.entity_id,
        revision=ledger.revision,
        observed_at=seen.observed_at,
    )
    return Outcome(state)
