"""What happened to one payment between two reads of it."""

from collections.abc import Iterator

import msgspec

from orderstate.domain.orders.state import amount_with
from orderstate.domain.payments import Dispute, Payment, Refund

# A chargeback first seen already decided was still opened once.
CHARGEBACK_STATUSES = ("open", "won", "lost")


class Movement(msgspec.Struct, frozen=True, gc=False):
    name: str
    object_id: str | None
    net_change: int
    currency: str
    occurred_at: int
    reason: str | None = None


def net(payment: Payment, currency: str) -> int:
    paid = payment.amount_paid if payment.currency == currency else 0
    returned = amount_with("succeeded", payment.refunds, currency)
    return paid - returned - amount_with("lost", payment.disputes, currency)


def between(old: Payment | None, new: Payment, now: int) -> list[Movement]:
    """The movements' net changes add up to the change in `net`, for every currency."""
    happened = _captures(old, new, now)
    if new.refunds or new.disputes or (old and (old.refunds or old.disputes)):
        happened += _returns(old, new, now)
    return happened


def _returns(old: Payment | None, new: Payment, now: int) -> Iterator[Movement]:
    refunds = {(refund.id, refund.currency): refund for refund in old.refunds} if old else {}
    for refund in new.refunds:
        yield from _refund(refunds.pop((refund.id, refund.currency), None), refund, now)
    disputes = {(dispute.id, dispute.currency): dispute for dispute in old.disputes} if old else {}
    for dispute in new.disputes:
        yield from _dispute(disputes.pop((dispute.id, dispute.currency), None), dispute, now)
    for refund in refunds.values():
        yield from _corrections(refund, -_taken(refund), now)
    for dispute in disputes.values():
        yield from _corrections(dispute, -_taken(dispute), now)


def _captures(old: Payment | None, new: Payment, now: int) -> list[Movement]:
    happened, earlier = [], old.amount_paid if old else 0
    if old and earlier and old.currency != new.currency:
        happened.append(Movement("payment_reversed", old.id, -earlier, old.currency, now))
        earlier = 0
    change = new.amount_paid - earlier
    if change > 0:
        settled = new.settled_at or (now if old else new.created_at)
        happened.append(Movement("payment_received", new.id, change, new.currency, settled))
    elif change < 0:
        happened.append(Movement("payment_reversed", new.id, change, new.currency, now))
    return happened


def _refund(old: Refund | None, new: Refund, now: int) -> Iterator[Movement]:
    was, change = old.status if old else None, _taken(old) - _taken(new)
    if new.status == "succeeded" != was:
        yield Movement("refund_succeeded", new.id, change, new.currency, _when(old, new, now))
    elif new.status == "failed" != was or (new.status == "canceled" and change):
        yield Movement("refund_failed", new.id, change, new.currency, _when(old, new, now))
    else:
        yield from _corrections(new, -change, now)


def _dispute(old: Dispute | None, new: Dispute, now: int) -> Iterator[Movement]:
    was, change = old.status if old else None, _taken(old) - _taken(new)
    if new.status in CHARGEBACK_STATUSES and was not in CHARGEBACK_STATUSES:
        yield Movement("dispute_opened", new.id, 0, new.currency, now if old else new.created_at)
    if new.status in ("won", "lost") and new.status != was:
        yield Movement(f"dispute_{new.status}", new.id, change, new.currency, _when(old, new, now))
    else:
        yield from _corrections(new, -change, now)


def _corrections(item: Refund | Dispute, taken: int, now: int) -> Iterator[Movement]:
    """The provider restated an amount, or withdrew an outcome, in a way that has no name of its own."""
    if taken:
        yield Movement("corrected", item.id, -taken, item.currency, now)


def _taken(item: Refund | Dispute | None) -> int:
    return item.amount if item and item.status in ("succeeded", "lost") else 0


def _when(old: Refund | Dispute | None, new: Refund | Dispute, now: int) -> int:
    """The provider's time; failing that, when we saw it change, or its creation if we never did."""
    return new.changed_at or (now if old else new.created_at)
