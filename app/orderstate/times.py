"""Times as users write them, and as records store them."""

import re
import time
from datetime import UTC, datetime, timedelta
from functools import lru_cache

from orderstate.errors import SettingsError

AGO = re.compile(r"(\d{1,5})([smhd])")
UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}
# Looking these up takes half the time of formatting them.
MINUTES = [f"T{hour:02}:{minute:02}" for hour in range(24) for minute in range(60)]
SECONDS, MILLISECONDS = [f":{n:02}" for n in range(60)], [f".{n:03}Z" for n in range(1000)]


def now_millis() -> int:
    return time.time_ns() // 1_000_000


def to_millis(moment: datetime) -> int:
    return round(moment.timestamp() * 1000)


def to_iso(millis: int) -> str:
    clock = MINUTES[millis // 60_000 % 1440] + SECONDS[millis // 1000 % 60]
    return _day_text(millis // 86_400_000) + clock + MILLISECONDS[millis % 1000]


@lru_cache(maxsize=4096)
def _day_text(day: int) -> str:
    return datetime.fromtimestamp(day * 86_400, UTC).date().isoformat()


def parse_time(text: str, name: str) -> datetime:
    """ISO 8601, in UTC unless it says otherwise, or an age such as `30d`."""
    if ago := AGO.fullmatch(text.strip()):
        return datetime.now(UTC) - timedelta(**{UNITS[ago[2]]: int(ago[1])})
    try:
        moment = datetime.fromisoformat(text.strip())
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except (ValueError, OverflowError):
        raise SettingsError(f"{name}: {text!r} is not a time such as 2026-01-31T09:00:00Z or 30d") from None
