"""A replay into a namespace. Each batch commits with how far it got, so a resumed one writes nothing twice."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

import msgspec
from confluent_kafka import Message
from msgspec.structs import replace

from orderstate.domain import entities
from orderstate.domain.history import Ledger, Outcome
from orderstate.domain.observations import Entity, Observation
from orderstate.errors import SettingsError
from orderstate.kafka import namespace
from orderstate.kafka.cluster import Cluster
from orderstate.kafka.namespace import Namespace
from orderstate.kafka.partitioning import shard_of
from orderstate.kafka.records import latest_values
from orderstate.kafka.topics import Cleanup, Topic, Topics, ensure
from orderstate.kafka.transaction import TransactionalWriter
from orderstate.pipeline.publishing import Publisher, Step
from orderstate.replay import clearing
from orderstate.replay.manifest import Manifest, Tally, manifest_of
from orderstate.replay.observations import ObservationLog
from orderstate.replay.parallel import run_spans
from orderstate.replay.plan import Plan, Span
from orderstate.replay.rebuild import History, Rebuild, Tick
from orderstate.replay.shipments import Shipments
from orderstate.settings.model import Settings

COMMIT_SECONDS = 2.0
MAX_COPIES = 100_000


class Progress(msgspec.Struct):
    told_to: int
    surveyed_to: int
    tally: Tally


def ledger_topics(topics: Topics) -> dict[Entity, Topic]:
    return {
        entity: topics.internal(f"{entity}s-changelog", Cleanup.COMPACTED) for entity in entities.DERIVATIONS
    }


def progress_topic(topics: Topics, plan: Plan) -> Topic:
    return topics.internal("replay", Cleanup.COMPACTED)._replace(partitions=len(plan.spans))


class NamespacePart(Rebuild):
    """Its writer reaches only the target's topics."""

    def __init__(self, source: Cluster, target: Cluster, plan: Plan, span: Span) -> None:
        super().__init__(ObservationLog(source), span, plan.request.until)
        topics = Topics(target.settings)
        self._target = target
        self._shipments = Shipments(source, span.partition)
        self._publisher = Publisher(target.settings, topics)
        self._ledgers = ledger_topics(topics)
        # Looked up, because a client whose first request is for offsets can stall for a second.
        self._progress = target.partitions(progress_topic(topics, plan).name)[span.partition]
        self._writer = TransactionalWriter(target, f"replay-{span.partition}")
        self._commit_at = 0.0
        self._steps: list[Step] = []
        self._copies = 0

    def resume(self, tick: Tick) -> Tally:
        earlier = self._earlier_progress()
        self.tally = replace(earlier.tally, erased=self.tally.erased)
        with self._writer.transaction():
            for (entity, key), (offset, seen) in self.survey.erasures.items():
                if offset >= earlier.surveyed_to:
                    self._erase(entity, key, seen)
            self.run(tick, earlier.told_to)
            self._note_progress(max(self.span.end, earlier.told_to))
        return self.tally

    def apply(self, history: History, seen: Observation) -> Outcome:
        return self._shipments.apply(history, seen)

    def on_outcome(self, message: Message, seen: Observation, outcome: Outcome) -> None:
        self._steps.append(Step(seen, outcome, None if seen is self._shipments.amended else message.value()))
        # A state has a copy of something for each observation before it, at most.
        self._copies += seen.position
        if self._copies > MAX_COPIES:
            self.flush()

    def flush(self) -> None:
        self._writer.write_all(self._publisher.records_in_bulk(self._steps))
        self._steps, self._copies = [], 0

    def on_last(self, entity: Entity, key: bytes | None, history: History) -> None:
        assert key is not None
        self.tally.held_back += entity == "order" and key.decode() in self._shipments.held_back
        self._store(entity, key, history.ledger)

    def on_batch(self, reached: int) -> None:
        if time.monotonic() > self._commit_at:
            self._note_progress(reached)
            self._writer.commit_so_far()
            self._commit_at = time.monotonic() + COMMIT_SECONDS

    def _erase(self, entity: Entity, key: bytes | None, seen: Observation) -> None:
        """Nothing else of an erased entity is copied, but the mark is, so that nothing revives it here."""
        ledger = entities.DERIVATIONS[entity].ledger()
        self._writer.write_all(self._publisher.records(seen, entities.apply(ledger, seen)))
        self._store(entity, key or b"", ledger)

    def _store(self, entity: Entity, key: bytes, ledger: Ledger) -> None:
        topic = self._ledgers[entity]
        shard = shard_of(key.decode(), topic.partitions)
        self._writer.write(topic.name, key, msgspec.msgpack.encode(ledger), partition=shard)

    def _earlier_progress(self) -> Progress:
        stored = latest_values(self._target, self._progress).get(b"progress")
        return msgspec.json.decode(stored, type=Progress) if stored else Progress(0, 0, Tally())

    def _note_progress(self, told_to: int) -> None:
        value = msgspec.json.encode(Progress(told_to, self.survey.surveyed_to, self.tally))
        self._writer.write(self._progress[0], b"progress", value, partition=self._progress[1])


class NamespaceTarget:
    def __init__(self, source: Cluster, target: Cluster, overwrite: bool = False) -> None:
        self._source = source
        self.cluster = target
        self._overwrite = overwrite
        self._topics = Topics(target.settings)
        self._name = target.settings.namespace

    @contextmanager
    def claimed(self, proposed: Plan) -> Iterator[Plan]:
        """Yields the plan to follow: that of an unfinished run of the same request, if there is one."""
        if self._name == proposed.source:
            raise SettingsError(f"a replay cannot write to its own source, {self._name}")
        found = namespace.find(self.cluster)
        if found and found.role != "replay":
            raise SettingsError(
                f"namespace {self._name} is a {found.role} one, which a replay never writes to"
            )
        if found and self._overwrite:
            clearing.delete(self.cluster)
            found = None
        yield self._plan_in(found or self._create(proposed), proposed)

    def prepare(self, plan: Plan) -> None:
        """Once, before the namespace is created."""

    def fill(self, plan: Plan, tick: Tick, jobs: int | None) -> Manifest:
        return self.finish(plan, self.write(plan, tick, jobs))

    def write(self, plan: Plan, tick: Tick, jobs: int | None = None) -> list[Tally]:
        public = [topic for topic in self._topics.fixed if topic.schema]
        private = [*ledger_topics(self._topics).values(), progress_topic(self._topics, plan)]
        ensure(self.cluster, [*public, *private])
        job = partial(_write_part, self._source.settings, self.cluster.settings, plan)
        return run_spans(job, plan.spans, tick, jobs)

    def finish(self, plan: Plan, tallies: list[Tally]) -> Manifest:
        manifest = manifest_of(plan, self._topics, f"namespace:{self._name}", tallies)
        namespace.change(self.cluster, manifest=manifest)
        return manifest

    def _create(self, plan: Plan) -> Namespace:
        clearing.refuse_if_written(self.cluster)
        self.prepare(plan)
        record = replace(
            namespace.proposal(self.cluster),
            facts_from=namespace.require(self._source).facts_from,
            role="replay",
            origin=plan.source,
            plan=msgspec.to_builtins(plan, str_keys=True),
        )
        return namespace.create(self.cluster, record)

    def _plan_in(self, record: Namespace, proposed: Plan) -> Plan:
        plan, wanted = recorded_plan(record), namespace.proposal(self.cluster)
        alike = (record.partitions, record.encoding) == (wanted.partitions, wanted.encoding)
        if not (plan and proposed.continues(plan) and alike) or record.manifest:
            if record.manifest:
                what = "a finished"
            elif plan and plan.code != proposed.code:
                what = "another version's"
            else:
                what = "another"
            raise SettingsError(f"namespace {self._name} holds {what} replay: pass --overwrite to replace it")
        return plan


def recorded_plan(record: Namespace) -> Plan | None:
    return msgspec.convert(record.plan, Plan, str_keys=True) if record.plan else None


def _write_part(source: Settings, target: Settings, plan: Plan, span: Span, tick: Tick) -> Tally:
    return NamespacePart(Cluster(source), Cluster(target), plan, span).resume(tick)
