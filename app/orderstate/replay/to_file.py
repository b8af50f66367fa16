"""A replay into a file. Each finished partition waits in a folder beside it, so that a kill loses little."""

import fcntl
import hashlib
import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
from confluent_kafka import Message

from orderstate.domain.history import Outcome
from orderstate.domain.observations import Entity, Observation
from orderstate.errors import OrderstateError, SettingsError
from orderstate.kafka.cluster import Cluster
from orderstate.kafka.topics import Topics
from orderstate.pipeline.publishing import destinations
from orderstate.replay.manifest import Manifest, Tally, manifest_of
from orderstate.replay.observations import ObservationLog
from orderstate.replay.parallel import run_spans
from orderstate.replay.plan import Plan, Span
from orderstate.replay.rebuild import History, Rebuild, Tick
from orderstate.settings.model import Settings
from orderstate.tabular import files
from orderstate.tabular.parts import Part, open_part
from orderstate.tabular.tables import BY_SCHEMA


class PartFile(Rebuild):
    """One partition's records."""

    _part: Part

    def __init__(self, cluster: Cluster, plan: Plan, span: Span) -> None:
        entity, self._kind = _origin_of(plan.request.schema, Topics(cluster.settings))
        super().__init__(ObservationLog(cluster), span, plan.request.until, entity)
        self._table = BY_SCHEMA[plan.request.schema or ""]
        self._records: list[object] = []

    def write_to(self, path: Path, suffix: str, tick: Tick) -> None:
        with open_part(path, self._table, suffix) as self._part:
            self.run(tick)
        files.make_durable(path)

    def on_outcome(self, message: Message, seen: Observation, outcome: Outcome) -> None:
        if self._kind != "state":
            self._records += getattr(outcome, self._kind)

    def on_last(self, entity: Entity, key: bytes | None, history: History) -> None:
        if self._kind == "state" and history.state is not None:
            self._records.append(history.state)

    def flush(self) -> None:
        self._part.add(self._records)
        self._records = []


class FileTarget:
    def __init__(self, source: Cluster, path: Path, overwrite: bool) -> None:
        self._source = source
        self._path = path
        self._overwrite = overwrite
        self._folder = path.with_name(f".{path.name}.replay")
        self._plan_file = self._folder / "plan.json"
        self.manifest_path = path.with_name(f"{path.name}.manifest.json")

    @contextmanager
    def claimed(self, proposed: Plan) -> Iterator[Plan]:
        """Yields the plan to follow: that of an unfinished run of the same request, if there is one."""
        files.refuse_if_taken(self._path, self._overwrite)
        try:
            self._folder.mkdir(exist_ok=True)
            with (self._folder / "lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                yield self._unfinished(proposed) or self._begin(proposed)
                shutil.rmtree(self._folder)
        except BlockingIOError:
            raise SettingsError(f"another replay is writing {self._path}") from None
        except OSError as error:
            raise OrderstateError(f"cannot write {self._path}: {error.strerror}") from None

    def fill(self, plan: Plan, tick: Tick, jobs: int | None) -> Manifest:
        job = partial(_write_part, self._source.settings, plan, self._folder, files.format_of(self._path))
        tallies = run_spans(job, plan.spans, tick, jobs)
        whole = self._assemble(plan)
        manifest = manifest_of(plan, Topics(self._source.settings), str(self._path), tallies)
        with whole.open("rb") as file, ThreadPoolExecutor(1) as thread:
            synced = thread.submit(files.make_durable, whole)  # The disk works while the processor does.
            manifest["sha256"] = hashlib.file_digest(file, "sha256").hexdigest()
            synced.result()
        files.refuse_if_taken(self._path, self._overwrite)
        self.manifest_path.write_bytes(msgspec.json.format(msgspec.json.encode(manifest)) + b"\n")
        files.move_into_place(whole, self._path, self._overwrite)
        return manifest

    def _unfinished(self, proposed: Plan) -> Plan | None:
        earlier: Plan | None = _read(self._plan_file, Plan)
        return earlier if earlier and proposed.continues(earlier) else None

    def _begin(self, plan: Plan) -> Plan:
        for stale in self._folder.glob("part-*"):
            stale.unlink()
        self._plan_file.write_bytes(msgspec.json.encode(plan))
        return plan

    def _assemble(self, plan: Plan) -> Path:
        whole = self._folder / f"whole{self._path.suffix.lower()}"
        for stale in self._folder.glob("whole.*"):
            shutil.rmtree(stale) if stale.is_dir() else stale.unlink()
        assert plan.request.schema is not None
        files.assemble(whole, plan.request.schema, [_part(self._folder, span) for span in plan.spans])
        return whole


def _write_part(settings: Settings, plan: Plan, folder: Path, suffix: str, span: Span, tick: Tick) -> Tally:
    part, rebuild = _part(folder, span), PartFile(Cluster(settings), plan, span)
    receipt = part.with_suffix(".done")
    done: Tally | None = _read(receipt, Tally)
    # A part that was finished before an erasure still holds that order.
    if done and done.erased == rebuild.tally.erased:
        tick(span.end - span.start)
        return done
    receipt.unlink(missing_ok=True)
    rebuild.write_to(part, suffix, tick)
    receipt.write_bytes(msgspec.json.encode(rebuild.tally))
    return rebuild.tally


def _part(folder: Path, span: Span) -> Path:
    return folder / f"part-{span.partition}.rows"


def _read(path: Path, shape: type) -> Any:
    """None if it is missing, or was cut short by a kill."""
    with suppress(FileNotFoundError, msgspec.DecodeError):
        return msgspec.json.decode(path.read_bytes(), type=shape)
    return None


def _origin_of(schema: str | None, topics: Topics) -> tuple[Entity, str]:
    """The entity whose outcomes hold records of that schema, and the field that they are in."""
    return next(
        (entity, kind)
        for entity, places in destinations(topics).items()
        for kind, topic in places._asdict().items()
        if topic and topic.schema == schema
    )
