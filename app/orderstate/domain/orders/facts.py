"""Movements, told as facts about one revision of an order."""

from collections.abc import Iterator

import msgspec

from orderstate.domain.history import stable_id
from orderstate.domain.observations import Observation
from orderstate.domain.orders.movements import Movement

# These are our own doing, today, however old the payment is.
NEVER_HISTORY = frozenset({"paid", "paid_withheld", "payment_moved", "currency_changed"})


class OrderFact(msgspec.Struct, gc=False):
    """`schemas/order_fact.avsc` documents each field."""

    id: str
    type: str
    tenant: str
    order_id: str
    revision: int
    object_id: str | None
    net_change: int
    currency: str
    reason: str | None
    occurred_at: int
    recorded_at: int


def in_currency(currency: str, movement: Movement) -> Movement:
    """Money in another currency is reported, but never summed into the order's."""
    if movement.currency == currency:
        return movement
    return msgspec.structs.replace(movement, net_change=0, reason="mixed_currency")


class Told(msgspec.Struct, gc=False):
    """The facts of one observation. They are written out as they are read, since some readers only count them."""

    movements: list[Movement]
    seen: Observation
    revision: int
    cutover: int

    def __len__(self) -> int:
        return len(self.movements)

    def __iter__(self) -> Iterator[OrderFact]:
        for index, movement in enumerate(self.movements):
            yield _fact(movement, index, self.seen, self.revision, self.cutover)


def _fact(movement: Movement, index: int, seen: Observation, revision: int, cutover: int) -> OrderFact:
    name, reason = movement.name, movement.reason
    # An order ships once, so that fact keeps its ID in any namespace and under any derivation.
    identity = (name,) if name == "paid" else (name, seen.position, index)
    if movement.occurred_at < cutover and name not in NEVER_HISTORY:
        name, reason = "imported", name
    return OrderFact(
        id=stable_id("order", seen.key, *identity),
        type=f"order.{name}",
        tenant=seen.tenant,
        order_id=seen.entity_id,
        revision=revision,
        object_id=movement.object_id,
        net_change=movement.net_change,
        currency=movement.currency,
        reason=reason,
        occurred_at=movement.occurred_at,
        recorded_at=seen.observed_at,
    )
