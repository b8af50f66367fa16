"""One observation in; the order's next state and facts out."""

from collections.abc import Iterator

from orderstate.domain.history import Outcome, Refused
from orderstate.domain.observations import Observation, Policy
from orderstate.domain.orders import facts, movements, shipping
from orderstate.domain.orders.ledger import OrderLedger, hold
from orderstate.domain.orders.movements import Movement
from orderstate.domain.orders.state import OrderState, derive
from orderstate.domain.payments import Payment

# Payments, refunds and disputes on one order. This many still fit in one Kafka record.
MAX_ITEMS = 5000


def fold(ledger: OrderLedger, seen: Observation, latest: OrderState | None) -> Outcome:
    if ledger.erased or seen.kind == "erase":
        return _erase(ledger, seen)
    _refuse_if_too_large(ledger, seen)
    policy = seen.policy or Policy()
    held_before = ledger.payments
    before = latest or derive(seen.tenant, seen.entity_id, held_before, ledger.declared)
    old = _record(ledger, seen)
    after = derive(seen.tenant, seen.entity_id, ledger.payments, ledger.declared)
    happened = _money(before, after, held_before, old, seen)
    if decision := shipping.decide(ledger, after, seen, policy):
        happened.append(decision)
    outcome = _revise(ledger, before, after, seen.observed_at)
    if happened:
        outcome.facts = facts.Told(happened, seen, ledger.revision, policy.facts_from)
    return outcome


def _record(ledger: OrderLedger, seen: Observation) -> Payment | None:
    """Put the observation in the ledger. Returns its payment as it stood there before."""
    if seen.kind == "declare":
        ledger.declared = seen.total
    elif seen.kind == "shipped":  # Recorded by a promotion, for what the old namespace shipped.
        ledger.shipped = True
    if seen.payment is None:
        return None
    key = seen.payment.key
    earlier = ledger.holdings.pop(key, None)
    if seen.kind == "payment":
        ledger.holdings[key] = hold(seen.payment, earlier, seen.observed_at)
        if seen.already_shipped and key not in ledger.spent:
            ledger.spent.append(key)
    return earlier.payment if earlier else None


def _money(
    before: OrderState | None,
    after: OrderState | None,
    held: list[Payment],
    old: Payment | None,
    seen: Observation,
) -> list[Movement]:
    """Movements whose net changes add up to the change in the order's `amount_net`."""
    happened: list[Movement] = []
    state = after or before
    if state is None:
        return happened
    if before and before.currency != state.currency:
        happened += _change_of_currency(before, state.currency, held, seen.observed_at)
    if seen.kind == "payment_left":
        happened += _moved(old, -1, state.currency, seen)
    elif seen.payment is not None:
        if old is None and seen.move is not None:
            old = seen.move.payment
            happened += _moved(old, 1, state.currency, seen)
        for movement in movements.between(old, seen.payment, seen.observed_at):
            happened.append(facts.in_currency(state.currency, movement))
    return happened


def _change_of_currency(
    before: OrderState, currency: str, held: list[Payment], now: int
) -> Iterator[Movement]:
    if before.amount_net:
        yield Movement("currency_changed", None, -before.amount_net, before.currency, now)
    if net := sum(movements.net(payment, currency) for payment in held):
        yield Movement("currency_changed", None, net, currency, now)


def _moved(payment: Payment | None, sign: int, currency: str, seen: Observation) -> Iterator[Movement]:
    if payment is not None:
        change = sign * movements.net(payment, currency)
        direction = "arrived" if sign > 0 else "left"
        yield Movement("payment_moved", payment.id, change, currency, seen.observed_at, direction)


def _revise(ledger: OrderLedger, before: OrderState | None, after: OrderState | None, now: int) -> Outcome:
    if after and before:
        after.revision, after.observed_at = before.revision, before.observed_at
    if after == before:
        return Outcome()
    if after is None:
        return Outcome(previous=before, tombstone=True)
    ledger.revision += 1
    after.revision, after.observed_at = ledger.revision, now
    return Outcome(after, previous=before)


def _erase(ledger: OrderLedger, seen: Observation) -> Outcome:
    """Only the marks that stop a second shipment stay, and nothing more is recorded."""
    if ledger.erased:
        if seen.payment and seen.already_shipped and seen.payment.key not in ledger.spent:
            ledger.spent.append(seen.payment.key)
        return Outcome(recorded=False)
    ledger.erased, ledger.holdings, ledger.declared, ledger.withheld = True, {}, None, None
    return Outcome(tombstone=True)


def _refuse_if_too_large(ledger: OrderLedger, seen: Observation) -> None:
    if seen.kind != "payment" or seen.payment is None:
        return
    items, key = 1 + len(seen.payment.refunds) + len(seen.payment.disputes), seen.payment.key
    for other, held in ledger.holdings.items():
        if other != key:
            items += 1 + len(held.payment.refunds) + len(held.payment.disputes)
    if items > MAX_ITEMS:
        raise Refused(f"the order would have more than {MAX_ITEMS} payments, refunds and disputes")
