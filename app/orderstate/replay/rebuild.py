"""Folds one partition of observations, with the worker's own derivation."""

from collections.abc import Callable, Sequence
from typing import Any

import msgspec
from confluent_kafka import Message
from msgspec.structs import replace

from orderstate.domain import entities
from orderstate.domain.history import Ledger, Outcome, Refused
from orderstate.domain.observations import Entity, Observation
from orderstate.kafka.reading import offset_of
from orderstate.kafka.strides import encoded_strides
from orderstate.replay.manifest import Tally
from orderstate.replay.observations import ObservationLog, Survey
from orderstate.replay.plan import Span

Tick = Callable[[int], None]

# Told apart by identity. It publishes only the observation.
REFUSED = Outcome()


class History(msgspec.Struct, gc=False):
    """One entity, as far as it has been folded."""

    ledger: Ledger
    state: Any = None
    position: int = 0
    partial: bool = False
    past_until: bool = False

    def apply(self, seen: Observation) -> Outcome:
        return entities.apply(self.ledger, seen, None if self.partial else self.state)


class Rebuild:
    """A target subclasses this, and is told what to write. Memory holds only entities with more to come."""

    def __init__(
        self, log: ObservationLog, span: Span, until: int | None, only: Entity | None = None
    ) -> None:
        self.span = span
        self.survey: Survey = log.survey(span)
        self.tally = Tally(erased=sum(only in (None, entity) for entity, _ in self.survey.erasures))
        self._log = log
        self._until = until
        self._only = only
        self._open: dict[bytes | None, dict[Entity, History]] = {}

    def apply(self, history: History, seen: Observation) -> Outcome:
        return history.apply(seen)

    def on_outcome(self, message: Message, seen: Observation, outcome: Outcome) -> None:
        """For each observation."""

    def on_last(self, entity: Entity, key: bytes | None, history: History) -> None:
        """Once for each entity, after its last observation."""

    def flush(self) -> None:
        """After each thousand observations or so, so that a target can gather records and write them at once."""

    def on_batch(self, reached: int) -> None:
        """Everything before that offset has been told."""

    def run(self, tick: Tick, told_to: int = 0) -> None:
        """Observations before `told_to` are folded only where a later one needs them, and not told again."""
        span, reached, last_offsets = self.span, self.span.start, self.survey.last_offsets
        for batch in self._log.batches((self._log.name, span.partition), span.start, span.end):
            needed = [m for m in batch if last_offsets[m.key()] >= told_to] if told_to else batch
            for stride in encoded_strides(needed):
                self._fold_all(stride, told_to)
                self.flush()
            before, reached = reached, offset_of(batch[-1]) + 1
            tick(reached - before)
            if reached > told_to:
                self.on_batch(reached)
        tick(span.end - reached)

    def _fold_all(self, messages: Sequence[Message], told_to: int) -> None:
        last_offsets, finished = self.survey.last_offsets, []
        for message, seen in zip(messages, self._log.observations(messages), strict=True):
            key, offset = message.key(), message.offset() or 0
            if (outcome := self._fold(key, seen)) is not None and offset >= told_to:
                self._tell(message, seen, outcome)
            if offset == last_offsets[key]:
                finished.append(key)
        for key in finished:
            self._close(key)

    def _fold(self, key: bytes | None, seen: Observation) -> Outcome | None:
        """None for an observation that is left out."""
        if self._only not in (None, seen.entity) or (seen.entity, key) in self.survey.erasures:
            return None
        histories = self._open.setdefault(key, {})
        if (history := histories.get(seen.entity)) is None:
            history = histories[seen.entity] = History(entities.DERIVATIONS[seen.entity].ledger())
        history.past_until |= self._until is not None and seen.observed_at > self._until
        if history.past_until:
            return None
        try:
            return self._advance(history, seen)
        except Refused:
            history.ledger.position = seen.position
            return REFUSED

    def _advance(self, history: History, seen: Observation) -> Outcome:
        history.partial |= seen.position != history.position + 1
        history.position = seen.position
        outcome = self.apply(history, seen)
        # It was recorded once. Leaving it out now would make the new log look as if it had a hole.
        outcome.recorded, history.ledger.position = True, seen.position
        if history.partial:
            history.state = _marked_partial(history.state)
            outcome = Outcome(_marked_partial(outcome.state), tombstone=outcome.tombstone)
        if outcome.state is not None or outcome.tombstone:
            history.state = outcome.state
        return outcome

    def _tell(self, message: Message, seen: Observation, outcome: Outcome) -> None:
        self.tally.refused += outcome is REFUSED
        self.tally.observations += 1
        self.tally.facts += len(outcome.facts)
        self.tally.entries += len(outcome.entries)
        self.on_outcome(message, seen, outcome)

    def _close(self, key: bytes | None) -> None:
        for entity, history in self._open.pop(key, {}).items():
            self.tally.partial += history.partial
            if history.state is not None:
                self.tally.add_state(history.state)
            if history.position:
                self.on_last(entity, key, history)


def _marked_partial(state: Any) -> Any:
    """Its amounts may lack what came before, so a state that cannot say so is left out, and so are all facts."""
    flags = getattr(state, "flags", None)
    return None if flags is None else replace(state, flags=sorted({*flags, "partial"}))
