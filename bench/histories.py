"""Orders as observations, each with its order's ledger, in the order in which a worker would record them."""

from collections.abc import Iterator
from heapq import heappop, heappush
from random import Random

from msgspec.structs import replace

from bench.topics import PARTITIONS
from orderstate.domain.observations import Observation, Policy, Prompt
from orderstate.domain.orders.ledger import OrderLedger
from orderstate.domain.payments import Dispute, Payment, Refund

START, MINUTE, DAY = 1_767_225_600_000, 60_000, 86_400_000
AMOUNT, REFUND = 5000, 1500

Log = Iterator[tuple[OrderLedger, Observation]]
Reads = list[tuple[int, Payment]]


def uniform(orders: int) -> Log:
    """Each is begun and then paid, and a tenth are refunded in part, before the next begins."""
    for number in range(orders):
        ledger = OrderLedger()
        for position, read in enumerate(_uniform_reads(number), 1):
            yield ledger, _observation(number, position, *read)


def varied(orders: int) -> Log:
    """A year of orders whose histories overlap, with failed attempts, deposits, refunds and disputes."""
    random, waiting = Random(7), []
    for number in range(orders):
        now, ledger = START + number * 365 * DAY // orders, OrderLedger()
        # The first is the one that is looked up.
        reads = _varied_reads(number, now, random) if number else _uniform_reads(0)
        for position, (at, payment) in enumerate(sorted(reads, key=lambda read: read[0]), 1):
            heappush(waiting, (at, number, position, ledger, _observation(number, position, at, payment)))
        while waiting and (waiting[0][0] <= now or number == orders - 1):
            yield heappop(waiting)[3:]


def _uniform_reads(number: int) -> Reads:
    at = START + number
    begun = _begun(f"pi_{number:024x}", AMOUNT, AMOUNT, "USD", at)
    paid = _paid(begun, at)
    refunded = [_refunded(paid, REFUND, at)] if number % 10 == 0 else []
    return list(enumerate([begun, paid, *refunded], at + 1))


def _varied_reads(number: int, at: int, random: Random) -> Reads:
    total, currency = random.randrange(500, 90_000), random.choice(("USD", "USD", "EUR", "GBP", "JPY"))
    failures, deposit = random.choice((0, 0, 0, 0, 1, 2)), total // 4 * (random.random() < 0.15)
    reads: Reads = []
    for attempt, amount in enumerate(filter(None, [*[total] * failures, deposit, total - deposit])):
        begun = _begun(f"pi_{random.getrandbits(96):024x}", amount, total, currency, at)
        reads.append((at, begun))
        at += random.randrange(1, 5 * MINUTE)
        ended = replace(begun, status="failed", provider_status="requires_payment_method")
        reads.append((at, ended if attempt < failures else _paid(begun, at)))
        at += random.randrange(1, 14 * DAY if amount == deposit else MINUTE)
    paid, fate, at = reads[-1][1], random.random(), at + random.randrange(30 * DAY)
    if fate < 0.12:
        reads.append((at, _refunded(paid, random.randrange(1, paid.amount + 1), at)))
    elif fate < 0.14:
        opened = Dispute(f"dp_{number:024x}", "stripe", paid.id, "open", "", paid.amount, currency, at)
        closed = replace(opened, status=random.choice(("won", "lost")), changed_at=at + 20 * DAY)
        reads += [(at, replace(paid, disputes=(opened,))), (at + 20 * DAY, replace(paid, disputes=(closed,)))]
    return reads


def _begun(name: str, amount: int, total: int, currency: str, at: int) -> Payment:
    return Payment(
        name, "stripe", "open", "requires_action", amount, currency, at, "metadata", order_total=total
    )


def _paid(begun: Payment, at: int) -> Payment:
    paid = replace(
        begun, status="succeeded", provider_status="succeeded", amount_paid=begun.amount, settled_at=at
    )
    fee = begun.amount * 35 // 1000
    return replace(
        paid, processing_fee=fee, settlement_amount=begun.amount, settlement_currency=begun.currency
    )


def _refunded(paid: Payment, amount: int, at: int) -> Payment:
    refund = Refund(
        f"re{paid.id[2:]}", "stripe", paid.id, "succeeded", "succeeded", amount, paid.currency, at
    )
    return replace(paid, refunds=(refund,))


def _observation(number: int, position: int, at: int, payment: Payment) -> Observation:
    return Observation(
        "order",
        "default",
        f"order-{number}",
        "payment",
        payment=payment,
        ref=f"stripe//payment_intent/{payment.id}",
        sequence=position,
        prompts=(Prompt(f"evt_{number:022x}{position:02}", number % PARTITIONS, number),),
        observed_at=at,
        position=position,
        policy=Policy(START),
    )
