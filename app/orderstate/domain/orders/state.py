"""An order's amounts and statuses: a pure function of its payments and its declared total."""

from collections.abc import Iterable, Sequence
from operator import attrgetter

import msgspec

from orderstate.domain.money import Money, exponent
from orderstate.domain.payments import UNLINKED, Dispute, Payment, Refund

DISPUTE_PRECEDENCE = ("open", "inquiry", "lost", "won")
BY_CREATION = attrgetter("created_at", "id")


class OrderState(msgspec.Struct, kw_only=True, gc=False):
    """`schemas/order_state.avsc` documents each field."""

    tenant: str
    order_id: str
    currency: str
    currency_exponent: int
    payment_status: str
    refund_status: str = "none"
    dispute_status: str = "none"
    amount_total: int
    amount_paid: int
    amount_pending: int
    amount_refunded: int = 0
    amount_refund_pending: int = 0
    amount_disputed: int = 0
    amount_charged_back: int = 0
    amount_net: int
    amount_outstanding: int
    total_source: str
    payments: list[Payment]
    refunds: list[Refund] = []
    disputes: list[Dispute] = []
    flags: list[str]
    paid_at: int | None
    revision: int = 0
    observed_at: int = 0


class Total(msgspec.Struct, gc=False):
    amount: int
    source: str
    doubt: str | None = None


def derive(
    tenant: str, order_id: str, payments: Iterable[Payment], declared: Money | None
) -> OrderState | None:
    """None when there is nothing to say about the order. It runs for every observation, hence the loops."""
    attempts = sorted(payments, key=BY_CREATION)
    if not attempts and declared is None:
        return None
    currency = declared.currency if declared else _currency(attempts)
    counted, shown, paid, pending = [], [], 0, 0
    for payment in attempts:
        if payment.currency == currency:
            counted.append(payment)
            paid += payment.amount_paid
            pending += payment.amount_pending
        # An invoice that only states the total is not a payment to the reader.
        if payment.kind != "invoice" or payment.amount_paid:
            shown.append(payment)
    total = Total(declared.amount, "declared") if declared else _total(counted, paid + pending)
    cover = covering(counted, total.amount)
    state = OrderState(
        tenant=tenant,
        order_id=order_id,
        currency=currency,
        currency_exponent=exponent(currency),
        payment_status="paid" if cover else _unpaid_status(counted, paid),
        amount_total=total.amount,
        amount_paid=paid,
        amount_pending=pending,
        amount_net=paid,
        amount_outstanding=total.amount - paid if total.amount > paid else 0,
        total_source=total.source,
        payments=shown,
        flags=_flags(attempts, currency, total, paid),
        paid_at=cover[-1].settled_at if cover else None,
    )
    for payment in attempts:
        state.refunds += payment.refunds
        state.disputes += payment.disputes
    if state.refunds or state.disputes:
        _count_returns(state)
    return state


def _count_returns(state: OrderState) -> None:
    state.amount_refunded = amount_with("succeeded", state.refunds, state.currency)
    state.amount_refund_pending = amount_with("pending", state.refunds, state.currency)
    state.amount_disputed = amount_with("open", state.disputes, state.currency)
    state.amount_charged_back = amount_with("lost", state.disputes, state.currency)
    state.amount_net -= state.amount_refunded + state.amount_charged_back
    state.refund_status = _refund_status(state.amount_refunded, state.amount_paid)
    state.dispute_status = _dispute_status(state.disputes)


def amount_with(status: str, items: Sequence[Refund | Dispute], currency: str) -> int:
    if not items:
        return 0
    return sum(item.amount for item in items if item.status == status and item.currency == currency)


def covering(payments: Iterable[Payment], total: int) -> list[Payment]:
    """The earliest payments that together reach the total; none if they fall short."""
    collected, paid = [], 0
    for payment in payments:
        if payment.collected:
            collected.append(payment)
    if len(collected) > 1:
        collected.sort(key=lambda payment: (payment.settled_at or payment.created_at, payment.id))
    for count, payment in enumerate(collected, 1):
        paid += payment.amount_paid
        if paid >= total:
            return collected[:count]
    return []


def _currency(attempts: Sequence[Payment]) -> str:
    for payment in attempts:
        if payment.amount_paid:
            return payment.currency
    for payment in attempts:
        if payment.live:
            return payment.currency
    return attempts[-1].currency


def _total(attempts: Sequence[Payment], paid_or_pending: int) -> Total:
    claims = _claims(attempts)
    if len(claims) > 1:
        # A cart can change between attempts, so an abandoned one speaks only when no live one does.
        claims = _claims([payment for payment in attempts if payment.live]) or claims
    if len(claims) == 1 and (claim := next(iter(claims))) is not None:
        return Total(claim, "declared")
    doubt = None if not claims else "total_invalid" if None in claims else "total_conflict"
    for payment in attempts:
        if payment.invoice_total is not None and not doubt:
            return Total(payment.invoice_total, "declared")
    live = any(payment.live for payment in attempts)
    return Total(paid_or_pending if live else attempts[-1].amount, "inferred", doubt)


def _claims(payments: Sequence[Payment]) -> set[int | None]:
    """The totals that metadata states, with None for one that is not a whole number."""
    return {p.order_total for p in payments if p.order_total is not None or "total_invalid" in p.flags}


def _unpaid_status(attempts: Sequence[Payment], paid: int) -> str:
    if paid:
        return "partially_paid"
    statuses = {payment.status for payment in attempts}
    if "processing" in statuses:
        return "processing"
    if "authorized" in statuses:
        return "authorized"
    return "canceled" if statuses == {"canceled"} else "unpaid"


def _refund_status(refunded: int, paid: int) -> str:
    if not refunded:
        return "none"
    return "refunded" if refunded >= paid else "partially_refunded"


def _dispute_status(disputes: Sequence[Dispute]) -> str:
    statuses = {dispute.status for dispute in disputes}
    return next((status for status in DISPUTE_PRECEDENCE if status in statuses), "none")


def _flags(attempts: Sequence[Payment], currency: str, total: Total, paid: int) -> list[str]:
    flags = {total.doubt} if total.doubt else set()
    if paid > total.amount:
        flags.add("overpaid")
    for payment in attempts:
        if payment.flags:
            flags.update(payment.flags)
        if payment.linked_by == UNLINKED:
            flags.add("unlinked")
        if payment.currency != currency and payment.live:
            flags.add("mixed_currency")
        if payment.status == "unknown":
            flags.add("unknown_status")
        for item in payment.refunds + payment.disputes:
            if item.currency != currency:
                flags.add("mixed_currency")
            if item.status == "unknown":
                flags.add("unknown_status")
    return sorted(flags) if flags else []
