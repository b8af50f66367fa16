"""Whether to say "ship it", which is said at most once for an order and once for a payment."""

from orderstate.domain.observations import Observation, Policy
from orderstate.domain.orders.ledger import Holding, OrderLedger
from orderstate.domain.orders.movements import Movement
from orderstate.domain.orders.state import OrderState, covering
from orderstate.domain.payments import Payment

DOUBTFUL_TOTAL = frozenset({"total_invalid", "total_conflict"})


def decide(
    ledger: OrderLedger, state: OrderState | None, seen: Observation, policy: Policy
) -> Movement | None:
    """Records the decision in `ledger`, and returns it if it is news."""
    was_withheld, ledger.withheld = ledger.withheld, None
    if ledger.shipped or state is None or state.payment_status != "paid":
        return None
    holdings = [held for held in ledger.holdings.values() if held.payment.currency == state.currency]
    # Where no order takes a deposit, its first payment is the one that paid for it.
    needed = 0 if state.total_source == "inferred" and policy.single_payment_orders else state.amount_total
    early = [held.payment for held in holdings if held.settled_before < policy.facts_from]
    if early and covering(early, needed):
        return None
    reason = _reason_to_withhold(ledger, state, holdings, needed, policy)
    if reason is None or (seen.kind == "release" and was_withheld):
        return _ship(ledger, state, holdings, needed, seen, released=reason is not None)
    ledger.withheld = reason
    if reason == was_withheld:
        return None
    return Movement("paid_withheld", None, 0, state.currency, state.paid_at or seen.observed_at, reason)


def _reason_to_withhold(
    ledger: OrderLedger, state: OrderState, holdings: list[Holding], needed: int, policy: Policy
) -> str | None:
    returned = state.amount_refunded + state.amount_refund_pending
    returned += state.amount_disputed + state.amount_charged_back
    if "unlinked" in state.flags:
        return "unlinked"
    if returned >= state.amount_paid > 0:
        return "money_returned"
    if ledger.spent and not covering(
        (h.payment for h in holdings if h.payment.key not in ledger.spent), needed
    ):
        return "payment_already_shipped"
    if state.total_source == "inferred" and (
        not policy.single_payment_orders or not DOUBTFUL_TOTAL.isdisjoint(state.flags)
    ):
        return "total_unknown"
    perhaps_early = [held.payment for held in holdings if held.settled_after < policy.facts_from]
    if perhaps_early and covering(perhaps_early, needed):
        return "settlement_unknown"
    return "paused" if policy.paused else None


def _returned(payment: Payment) -> int:
    returns = payment.refunds + payment.disputes
    return sum(item.amount for item in returns if item.status in ("succeeded", "pending", "open", "lost"))


def _paying(payments: list[Payment], spent: list[str], needed: int) -> list[Payment]:
    """Those that a shipment uses up. Together, `payments` cover what is needed."""
    if len(payments) == 1:
        return payments
    unspent = [payment for payment in payments if payment.key not in spent]
    cover = covering(unspent, needed) or covering(payments, needed)
    # Where refunded payments cover the total, it is the money which was kept that lets the order ship.
    kept = [payment for payment in unspent if payment.amount_paid > _returned(payment)]
    return cover + [payment for payment in covering(kept, needed) or kept if payment not in cover]


def _ship(
    ledger: OrderLedger,
    state: OrderState,
    holdings: list[Holding],
    needed: int,
    seen: Observation,
    released: bool,
) -> Movement:
    cover = _paying([held.payment for held in holdings], ledger.spent, needed)
    ledger.shipped = True
    for payment in cover:
        if payment.key not in ledger.spent:
            ledger.spent.append(payment.key)
    occurred_at = cover[-1].settled_at or seen.observed_at
    return Movement("paid", cover[-1].id, 0, state.currency, occurred_at, "released" if released else None)
