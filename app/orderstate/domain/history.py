"""The shape that every entity's fold shares, so that the worker and a replay run them alike."""

from collections.abc import Iterator
from hashlib import blake2b
from typing import Any, Protocol

import msgspec

from orderstate.domain.records import Record

VARIANT_DIGITS = dict(zip("0123456789abcdef", "89ab" * 4, strict=True))


class Ledger(Record):
    """An entity's durable record. It outlives the dedupe window and the entity's tombstone."""

    position: int = 0
    revision: int = 0
    sequences: dict[str, int] = {}  # noqa: RUF012 - msgspec copies empty defaults


class Records(Protocol):
    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Any]: ...


class Outcome(msgspec.Struct, gc=False):
    """What one observation publishes. `state` is None when nothing changed, or with `tombstone`."""

    state: Any = None
    previous: Any = None
    tombstone: bool = False
    facts: Records = ()
    entries: Records = ()
    recorded: bool = True


class Refused(Exception):
    """The observation cannot be applied. The ledger is unchanged."""


def stable_id(*parts: object) -> str:
    """A UUID that depends only on its parts, so that a replay gives the same one."""
    text = blake2b("\0".join(map(str, parts)).encode(), digest_size=16).hexdigest()
    # As uuid.UUID(version=4) would write it, in a third of the time.
    return f"{text[:8]}-{text[8:12]}-4{text[13:16]}-{VARIANT_DIGITS[text[16]]}{text[17:20]}-{text[20:]}"
