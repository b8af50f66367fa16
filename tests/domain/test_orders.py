from collections import Counter

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orderstate.domain import entities
from orderstate.domain.history import Refused
from orderstate.domain.money import Money, minor_units
from orderstate.domain.observations import Observation, Policy
from orderstate.domain.orders.ledger import OrderLedger
from orderstate.domain.payments import Dispute, Payment, Refund
from orderstate.pipeline.links import Handback, Links
from orderstate.providers.base import Reading

CUTOVER = 1_000
BEFORE, AFTER, NOW = 500, 2_000, 9_000


def payment(id="p1", paid=100, total=100, currency="USD", settled=AFTER, created=AFTER, **fields):
    status = "succeeded" if paid else "open"
    fields = {"status": status, "amount": paid or 100, "linked_by": "metadata"} | fields
    known = {"amount_paid": paid, "order_total": total, "settled_at": settled if paid else None}
    return Payment(id, "test", provider_status="", currency=currency, created_at=created, **known, **fields)


def refund(amount, status="succeeded", id="r1", currency="USD"):
    return Refund(id, "test", "p1", status, "", amount, currency, AFTER)


def dispute(amount, status, id="d1", currency="USD"):
    return Dispute(id, "test", "p1", status, "", amount, currency, AFTER)


class Order:
    def __init__(self, **policy):
        self.ledger, self.policy = OrderLedger(), Policy(CUTOVER, **policy)
        self.state, self.revisions, self.facts = None, [], []

    def apply(self, seen):
        if entities.is_stale(self.ledger, seen):
            return self
        seen.position, seen.policy = self.ledger.position + 1, self.policy
        outcome = entities.apply(self.ledger, seen)
        if outcome.state or outcome.tombstone:
            self.state = outcome.state
            self.revisions += [outcome.state.revision] if outcome.state else []
        self.facts += outcome.facts
        return self

    def see(self, *payments, at=NOW):
        for each in payments:
            self.apply(Observation("order", "t", "A", "payment", payment=each, observed_at=at))
        return self

    def command(self, kind, total=None):
        return self.apply(Observation("order", "t", "A", kind, total=total, observed_at=NOW))

    @property
    def told(self):
        return [(fact.type.removeprefix("order."), fact.reason or fact.net_change) for fact in self.facts]

    @property
    def shipments(self):
        return sum(fact.type == "order.paid" for fact in self.facts)


def test_a_deposit_a_balance_and_a_refund():
    balance = {"id": "p2", "paid": 15000, "total": 20000}
    order = Order().see(payment(paid=5000, total=20000), payment(**balance))
    order.see(payment(**balance, refunds=(refund(4500),)))
    assert order.told == [
        ("payment_received", 5000),
        ("payment_received", 15000),
        ("paid", 0),
        ("refund_succeeded", -4500),
    ]
    state = order.state
    assert (state.amount_paid, state.amount_refunded, state.amount_net, state.amount_outstanding) == (
        20000,
        4500,
        15500,
        0,
    )
    assert (state.payment_status, state.refund_status, state.revision) == ("paid", "partially_refunded", 3)


def test_seeing_the_same_again_changes_nothing():
    order = Order().see(payment(), payment())
    assert (order.revisions, len(order.facts)) == ([1], 2)


def test_a_release_does_not_wait_around_to_ship_a_later_deposit():
    order = Order().command("release").see(payment(total=None))
    assert order.told[-1] == ("paid_withheld", "total_unknown")
    assert order.command("release").command("release").told[2:] == [("paid", "released")]


def test_an_old_order_that_is_paid_a_second_time_does_not_ship_again():
    order = Order().see(payment(settled=BEFORE, created=BEFORE), payment("p2"))
    assert order.told == [("imported", "payment_received"), ("payment_received", 100)]


def test_an_unknown_settlement_time_withholds_unless_our_own_reads_bound_it():
    begun_before = {"settled": None, "created": BEFORE}
    assert Order().see(payment(**begun_before)).told[-1] == ("paid_withheld", "settlement_unknown")
    assert Order().see(payment(paid=0, **begun_before), at=AFTER).see(payment(**begun_before)).shipments == 1
    assert Order().see(payment(**begun_before), at=BEFORE).see(payment(**begun_before)).told == [
        ("imported", "payment_received")
    ]


def test_a_doubtful_total_is_withheld_even_where_orders_take_one_payment():
    order = Order(single_payment_orders=True).see(payment(total=None, flags=("total_invalid",)))
    assert order.told[-1] == ("paid_withheld", "total_unknown")


def test_an_erased_order_stays_erased_and_silent():
    order = Order().see(payment(paid=0)).command("erase").see(payment()).command("declare", Money(1, "USD"))
    assert (order.state, order.facts, order.ledger.holdings) == (None, [], {})


def test_an_order_past_the_size_limit_is_refused_and_left_as_it_was():
    order = Order().see(payment())
    with pytest.raises(Refused, match="more than 5000"):
        order.see(payment("p2", refunds=tuple(refund(1, id=str(number)) for number in range(4999))))
    assert list(order.ledger.holdings) == ["test/p1"]


@pytest.mark.parametrize(
    ("text", "currency", "units"), [("10.5", "USD", 1050), ("7", "JPY", 7), ("1.001", "KWD", 1001)]
)
def test_decimal_amounts_convert_exactly(text, currency, units):
    assert minor_units(text, currency) == units


@pytest.mark.parametrize("text", ["10.005", "NaN", "1e400", "ten"])
def test_decimal_amounts_are_never_rounded(text):
    with pytest.raises(ValueError, match="whole number"):
        minor_units(text, "USD")


CURRENCIES = st.sampled_from(["USD", "USD", "EUR"])
AMOUNTS = st.sampled_from([30, 100])


def some(build, statuses):
    item = st.builds(build, AMOUNTS, st.sampled_from(statuses), st.sampled_from("ab"), CURRENCIES)
    return st.lists(item, max_size=2, unique_by=lambda each: each.id).map(tuple)


PAYMENTS = st.builds(
    payment,
    id=st.sampled_from(["p1", "p2", "p3"]),
    paid=st.sampled_from([0, 50, 100]),
    total=st.sampled_from([None, 100, 100, 150]),
    currency=CURRENCIES,
    refunds=some(refund, ["pending", "succeeded", "failed", "canceled", "unknown"]),
    disputes=some(dispute, ["inquiry", "open", "won", "lost", "closed", "unknown"]),
)


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(PAYMENTS | st.builds(Money, AMOUNTS, CURRENCIES), min_size=1, max_size=8))
def test_whatever_is_seen_the_facts_add_up_and_only_the_last_reads_count(history):
    order, direct = Order(), Order()
    for step in history:
        order.command("declare", step) if isinstance(step, Money) else order.see(step)
        by_currency = Counter()
        for fact in order.facts:
            by_currency[fact.currency] += fact.net_change
        assert by_currency == Counter({order.state.currency: order.state.amount_net})
    assert order.shipments <= 1
    assert order.revisions == list(range(1, len(order.revisions) + 1))
    assert len({fact.id for fact in order.facts}) == len(order.facts)

    for step in reversed({getattr(step, "id", None): step for step in history}.values()):
        direct.command("declare", step) if isinstance(step, Money) else direct.see(step)
    direct.state.revision = order.state.revision
    assert direct.state == order.state


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.tuples(st.sampled_from(["payment", "payment", "payment_left"]), PAYMENTS), max_size=8))
def test_passing_the_latest_state_changes_no_outcome_nor_does_reading_it_later(history):
    order, ledger, latest, outcomes, states = Order(), OrderLedger(), None, [], []
    for position, (kind, read) in enumerate(history + history[-1:], 1):
        seen = Observation("order", "t", "A", kind, payment=read, observed_at=NOW + position)
        states.append(msgspec.to_builtins(order.apply(seen).state))
        outcome = entities.apply(ledger, seen, latest)
        latest = outcome.state or (None if outcome.tombstone else latest)
        outcomes.append((latest, outcome.facts))
    assert [msgspec.to_builtins(state) for state, _ in outcomes] == states
    assert [fact for _, facts in outcomes for fact in facts] == order.facts
    assert ledger == order.ledger


class Rows(dict):
    def holding(self, key):
        return self


@settings(derandomize=True, max_examples=400, deadline=None)
@given(st.lists(st.sampled_from("ABC"), min_size=1, max_size=6), st.randoms(use_true_random=False))
def test_a_payment_that_moves_ships_once_and_ends_on_its_last_order_however_messages_arrive(route, random):
    orders, in_flight, to_read = {name: Order() for name in "ABC"}, [], list(route)
    links = Links(Rows(), lambda key, seen: in_flight.append(seen))
    while to_read or in_flight:
        if to_read and (not in_flight or random.random() < 0.5):
            seen = Observation("order", "t", to_read.pop(0), "payment", payment=payment(), observed_at=NOW)
            links.record("ref", Reading(seen), lambda each: each, routine=False)
            continue
        message = in_flight.pop(random.randrange(len(in_flight)))
        if isinstance(message, Handback):
            links.complete_move(message)
            continue
        order = orders[message.entity_id]
        if message.kind == "payment_left":
            held = order.ledger.holdings.get("test/p1")
            in_flight.append(
                Handback("ref", message.sequence, held and held.payment, "test/p1" in order.ledger.spent)
            )
        order.apply(message)
    assert sum(order.shipments for order in orders.values()) == 1
    assert {name for name, order in orders.items() if order.state} == {route[-1]}
    for name, order in orders.items():
        assert sum(fact.net_change for fact in order.facts) == (100 if name == route[-1] else 0)


def test_the_payment_that_frees_a_refunded_order_has_shipped_it():
    order = Order().see(payment(refunds=(refund(100),)), payment("p2", settled=NOW))
    assert [fact.object_id for fact in order.facts if fact.type == "order.paid"] == ["p2"]
    assert "test/p2" in order.ledger.spent


@pytest.mark.parametrize(("balance_settled", "shipments"), [(BEFORE + 1, 0), (AFTER, 1)])
def test_only_when_the_balance_settled_decides_whichever_payment_is_found_first(balance_settled, shipments):
    deposit = payment(paid=30, settled=BEFORE, created=BEFORE)
    balance = payment("p2", paid=70, settled=balance_settled, created=BEFORE)
    assert Order().see(deposit, balance).shipments == Order().see(balance, deposit).shipments == shipments
