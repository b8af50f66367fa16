"""The Stripe provider, the links and the domain, joined without a broker."""

import asyncio
import time
from collections import deque
from contextlib import contextmanager, suppress

import msgspec
from msgspec.structs import replace

from orderstate.domain import entities
from orderstate.domain.money import Money
from orderstate.domain.observations import Observation, Policy
from orderstate.pipeline.links import Handback, Links
from orderstate.providers.base import Gone, Malformed, Notice, Ref, Request, Skipped
from orderstate.providers.stripe.provider import StripeProvider
from orderstate.sandbox.story import CUTOVER_DAYS_AGO, Declare, Release
from orderstate.settings.model import Source
from orderstate.times import now_millis
from tests.conformance.direct import call

DAY = 86_400


def provider(**options):
    return StripeProvider(Source(name="stripe", provider="stripe", options=options))


class _Table(dict):
    def holding(self, _):
        return self


class Projection:
    def __init__(self, stripe, stripe_provider, run, single_payment_orders):
        self.stripe, self.provider, self.run = stripe, stripe_provider, run
        self.states = {"order": {}, "subscription": {}}
        self.facts, self.gone = [], []
        self._policy = Policy(now_millis() - CUTOVER_DAYS_AGO * DAY * 1000, single_payment_orders)
        self._ledgers, self._sent = {}, deque()
        self._links = Links(_Table(), lambda _, seen: self._sent.append(seen))

    def deliver(self, bodies=None):
        for body in self.stripe.take_webhooks() if bodies is None else bodies:
            with suppress(Skipped, Malformed):
                self.follow(self.provider.route(body))
        return self.states["order"]

    def follow(self, notices):
        for notice in notices:
            try:
                reading = self.observe(notice.ref, self._links.memo(notice.ref), notice.thorough)
            except Gone:
                self.gone.append(notice)
                continue
            self._links.record(notice.ref, reading, _stamped, routine=False)
            while self._sent:
                self._fold(self._sent.popleft())
            self.follow([Notice(ref, thorough=True) for ref in reading.related])

    def observe(self, ref, memo=b"", thorough=False):
        return self.run(self.provider.observe(Request(Ref.parse(ref), memo, (), thorough), call))

    def command(self, command):
        if isinstance(command, Declare):
            total = Money(command.total, command.currency)
            self._fold(
                _stamped(Observation("order", command.tenant, command.order_id, "declare", total=total))
            )
        elif isinstance(command, Release):
            self._fold(_stamped(Observation("order", command.tenant, command.order_id, "release")))
        else:
            retried, self.gone = self.gone, []
            self.follow(retried)

    def pages(self, feed, *more, days=1, account=""):
        async def collect():
            now = int(time.time())  # Some stories run a second ahead.
            return [page async for page in feed(account, now - days * DAY, now + 60, *more, call)]

        return self.run(collect())

    def notices(self, feed, **window):
        return [notice for page in self.pages(feed, **window) for notice in page]

    def differences(self, phase):
        return [
            str(each)
            for each in phase.differences(self.states["order"], self.facts, self.states["subscription"])
        ]

    def _fold(self, seen):
        ledger = self._ledgers.setdefault((seen.entity, seen.key), entities.DERIVATIONS[seen.entity].ledger())
        if seen.kind == "payment_left":
            key = seen.payment.key
            answer = Handback(seen.ref, seen.sequence, ledger.holdings[key].payment, key in ledger.spent)
            self._links.complete_move(answer)
        outcome = entities.apply(ledger, replace(seen, position=ledger.position + 1, policy=self._policy))
        self.facts += msgspec.to_builtins(list(outcome.facts))
        if outcome.state is not None:
            self.states[seen.entity][seen.key] = msgspec.to_builtins(outcome.state)
        elif outcome.tombstone:
            del self.states[seen.entity][seen.key]


def _stamped(seen):
    return replace(seen, observed_at=now_millis())


@contextmanager
def projection(stripe, single_payment_orders=False, **options):
    stripe_provider = provider(**{"api_key": stripe.api_key, "api_base": stripe.url, **options})
    with asyncio.Runner() as runner:
        try:
            yield Projection(stripe, stripe_provider, runner.run, single_payment_orders)
        finally:
            runner.run(stripe_provider.close())
