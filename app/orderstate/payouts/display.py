"""Obligations and their exceptions as people read them."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from orderstate.kafka.cluster import Cluster
from orderstate.kafka.records import PublicTopic, Row
from orderstate.kafka.schemas import iso_times
from orderstate.kafka.topics import Topics
from orderstate.replay.display import money, printable, state_lines

OBSERVED_ONLY = {
    "cohort": "another system sends it",
    "before_cutover": "it will not be sent, because it is from before the cutover",
}


def answer_line(fact: Row) -> str:
    amount = f" {money(fact['amount'], fact['currency'])}" if fact["amount"] else ""
    about = f" {printable(fact['object_id'])}" if fact["object_id"] else ""
    reason = f": {OBSERVED_ONLY.get(fact['reason'], fact['reason'])}" if fact["reason"] else ""
    return f"{fact['type']}{about}{amount}, at revision {fact['revision']}{reason}"


def with_ages(state: Row) -> Row:
    for exception in state["exceptions"]:
        age = datetime.now(UTC) - datetime.fromisoformat(exception["raised_at"])
        exception["age_seconds"] = max(int(age.total_seconds()), 0)
    return state


def obligation_lines(state: Row) -> Iterator[str]:
    operations = [each | {"currency": state["currency"]} for each in state["operations"]]
    return state_lines(state | {"operations": operations})


def open_exceptions(cluster: Cluster) -> list[Row]:
    topic = Topics(cluster.settings).payouts
    readable = iso_times("payout_state")
    found = [
        {"tenant": state["tenant"], "obligation_id": state["obligation_id"], **exception}
        for _, state in PublicTopic(cluster, topic).latest()
        if state["exceptions"]
        for exception in with_ages(readable(state))["exceptions"]
    ]
    return sorted(found, key=lambda exception: exception["raised_at"])


def exception_line(exception: Row) -> str:
    name = printable(f"{exception['tenant']}/{exception['obligation_id']}")
    age = timedelta(seconds=exception["age_seconds"])
    return (
        f"{name}  {exception['kind']}  {exception['object_id']}  owner {exception['owner']}  open for {age}"
    )
