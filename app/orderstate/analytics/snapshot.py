"""What a namespace's tables hold at one consistent cut, or what has changed since an earlier one."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from confluent_kafka import Message

from orderstate.analytics.cut import consistent_ends
from orderstate.kafka import namespace
from orderstate.kafka.cluster import Cluster, Partition
from orderstate.kafka.encoding import Codec
from orderstate.kafka.records import PublicTopic, Row, containing, values_of
from orderstate.kafka.topics import Topics
from orderstate.replay.observations import ERASE
from orderstate.replay.parallel import run_spans
from orderstate.replay.plan import Span
from orderstate.replay.rebuild import Tick
from orderstate.settings.model import Settings
from orderstate.tabular.parts import open_part
from orderstate.tabular.tables import OBSERVATIONS, ORDER_FACTS, Table

# These keep an erased order's records, which have no tombstone.
ERASABLE = (ORDER_FACTS, OBSERVATIONS)

Offsets = Mapping[Partition, int]


class Extent(NamedTuple):
    tables: Sequence[Table]
    # Empty for a whole snapshot.
    starts: Offsets
    ends: Offsets

    @property
    def size(self) -> int:
        return sum(span.end for span in self.spans)

    @property
    def spans(self) -> list[Span]:
        """For each partition number, how many offsets there are to read in all topics."""
        sizes: Counter[int] = Counter()
        for partition, end in self.ends.items():
            sizes[partition[1]] += end - self.starts.get(partition, 0)
        return [Span(number, 0, size) for number, size in sorted(sizes.items()) if size]


def whole(cluster: Cluster, tables: Sequence[Table]) -> Extent:
    topics = Topics(cluster.settings)
    needed = {*tables, OBSERVATIONS} if set(tables) & set(ERASABLE) else set(tables)
    return Extent(tables, {}, consistent_ends(cluster, [table.topic(topics).name for table in needed]))


def caveat(cluster: Cluster) -> str | None:
    """Why the namespace may not hold what its reader expects. Refuses one that does not exist."""
    found, name = namespace.require(cluster), cluster.settings.namespace
    if found.successor:
        return f"namespace {name} is retired: the current state is in {found.successor}"
    if found.role == "replay" and found.manifest is None:
        return f"the replay into namespace {name} has not finished"
    return None


class Shard:
    """One partition number of every topic."""

    def __init__(
        self, cluster: Cluster, extent: Extent, number: int, tick: Tick = lambda count: None
    ) -> None:
        self._cluster, self._extent, self._number, self._tick = cluster, extent, number, tick
        self._erased: set[bytes | None] | None = None
        # Keys whose earlier rows no longer hold.
        self.outdated: dict[Table, Iterable[bytes | None]] = {}

    def rows(self, table: Table) -> Iterator[Row]:
        return chain.from_iterable(map(self.codec(table).decode_all, self.values(table)))

    def codec(self, table: Table) -> Codec:
        return self._topic(table).codec

    def values(self, table: Table) -> Iterable[list[bytes]]:
        """In batches, undecoded."""
        topic = self._topic(table)
        if table.is_state:
            return [list(filter(None, self._latest(table, topic).values()))]
        return self._history(table, topic)

    def _latest(self, table: Table, topic: PublicTopic) -> dict[bytes | None, bytes | None]:
        values: dict[bytes | None, bytes | None] = {}
        for batch in self._batches(topic):
            values.update(zip(map(Message.key, batch), map(Message.value, batch), strict=True))
        if self._extent.starts:
            self.outdated[table] = list(values)
        return values

    def _history(self, table: Table, topic: PublicTopic) -> Iterator[list[bytes]]:
        erased = self.outdated[table] = self._erased_orders() if table in ERASABLE else set()

        def of_an_order(message: Message) -> bool:
            return table == ORDER_FACTS or topic.codec.decode(message.value() or b"")["entity"] == "order"

        for batch in self._batches(topic):
            yield values_of(m for m in batch if not (m.key() in erased and of_an_order(m)))

    def _erased_orders(self) -> set[bytes | None]:
        if self._erased is None:
            log = self._topic(OBSERVATIONS)
            batches = self._batches(log, counted=OBSERVATIONS not in self._extent.tables)
            likely = (message for batch in batches for message in containing(ERASE, batch))
            self._erased = {m.key() for m in likely if log.codec.decode(m.value() or b"")["kind"] == ERASE}
        return self._erased

    def _batches(self, topic: PublicTopic, counted: bool = True) -> Iterator[list[Message]]:
        partition = (topic.name, self._number)
        for batch in topic.batches(partition, self._extent.starts.get(partition)):
            self._tick(len(batch) if counted else 0)
            yield batch

    def _topic(self, table: Table) -> PublicTopic:
        return PublicTopic(self._cluster, table.topic(Topics(self._cluster.settings)), self._extent.ends)


class Dump(NamedTuple):
    """An extent, as parts on disk."""

    parts: dict[Table, list[Path]]
    counts: dict[Table, int]
    outdated: dict[Table, list[str]]


def dump(
    cluster: Cluster, extent: Extent, folder: Path, suffix: str, tick: Tick, jobs: int | None = None
) -> Dump:
    """The parts are those of a file with that suffix."""
    job = partial(_dump_shard, cluster.settings, extent, folder, suffix)
    shards = run_spans(job, extent.spans, tick, jobs)
    return Dump(
        {table: [_part(folder, table, span) for span in extent.spans] for table in extent.tables},
        {table: sum(shard.counts[table] for shard in shards) for table in extent.tables},
        {table: [key for shard in shards for key in shard.outdated[table]] for table in extent.tables},
    )


def _dump_shard(
    settings: Settings, extent: Extent, folder: Path, suffix: str, span: Span, tick: Tick
) -> Dump:
    shard, done = Shard(Cluster(settings), extent, span.partition, tick), Dump({}, {}, {})
    for table in extent.tables:
        done.counts[table], codec = 0, shard.codec(table)
        with open_part(_part(folder, table, span), table, suffix) as part:
            for values in shard.values(table):
                part.add_encoded(values, codec)
                done.counts[table] += len(values)
        done.outdated[table] = [key.decode() for key in shard.outdated.get(table, ()) if key]
    return done


def _part(folder: Path, table: Table, span: Span) -> Path:
    return folder / f"{table.name}-{span.partition}.rows"
