"""A namespace's observations, as the domain's own records."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import msgspec
from confluent_kafka import Message

from orderstate.domain.observations import FORMAT, Entity, Observation
from orderstate.errors import OrderstateError
from orderstate.kafka.cluster import Cluster
from orderstate.kafka.reading import offset_of
from orderstate.kafka.records import PublicTopic, containing, values_of
from orderstate.kafka.topics import Topics
from orderstate.replay.plan import Span

ERASE = "erase"


class Erasure(NamedTuple):
    offset: int
    seen: Observation


class Survey(NamedTuple):
    """What a fold must know before it starts."""

    # Each key's last offset in the span, at which its ledger can be let go.
    last_offsets: dict[bytes | None, int]
    # Also those after the span, up to `surveyed_to`.
    erasures: dict[tuple[Entity, bytes | None], Erasure]
    surveyed_to: int


class ObservationLog(PublicTopic):
    def __init__(self, cluster: Cluster) -> None:
        super().__init__(cluster, Topics(cluster.settings).observations)

    def observation(self, message: Message) -> Observation:
        try:
            seen = msgspec.convert(self.codec.decode(message.value() or b""), Observation)
        except msgspec.ValidationError as error:
            raise OrderstateError(
                f"{self._place(message)} is no observation that this version knows: {error}"
            ) from None
        if seen.format > FORMAT:
            raise OrderstateError(f"{self._place(message)} is in format {seen.format}: upgrade orderstate")
        return seen

    def observations(self, messages: Sequence[Message]) -> list[Observation]:
        with suppress(msgspec.ValidationError):
            found = self.codec.decode_as(Observation, values_of(messages))
            if all(seen.format <= FORMAT for seen in found):
                return found
        return list(map(self.observation, messages))  # This names the record that is at fault.

    def mentioning(self, word: str) -> Iterator[Observation]:
        """At least those in which some field is `word`. Few others are decoded."""
        for partition in self.ends:
            for batch in self.batches(partition):
                yield from map(self.observation, containing(word, batch))

    def survey(self, span: Span) -> Survey:
        partition = (self.name, span.partition)
        survey = Survey({}, {}, self.ends[partition])
        for batch in self.batches(partition, span.start):
            within = (
                batch if offset_of(batch[-1]) < span.end else [m for m in batch if offset_of(m) < span.end]
            )
            offsets: Iterator[Any] = map(Message.offset, within)
            survey.last_offsets.update(zip(map(Message.key, within), offsets, strict=True))
            for message in containing(ERASE, batch):
                if (seen := self.observation(message)).kind == ERASE:
                    survey.erasures[seen.entity, message.key()] = Erasure(offset_of(message), seen)
        return survey

    def _place(self, message: Message) -> str:
        return f"the record at {message.partition()}:{message.offset()} of {self.name}"
