"""What a replay makes of the bytes in its source's log."""

import pytest
from confluent_kafka import Message
from msgspec.structs import replace

from orderstate.domain.observations import Observation
from orderstate.domain.orders import shipping
from orderstate.kafka.cluster import Cluster
from orderstate.kafka.encoding import Codec
from orderstate.kafka.reading import read_topic
from orderstate.kafka.writing import Writer
from orderstate.settings.model import Settings
from tests.analytics.books import Books, payment
from tests.replay.registry import AUTH, running_registry
from tests.replay.steps import cli, lines


@pytest.fixture
def books(brokers, namespace):
    books = Books(brokers, namespace)
    books.see("sofa", payment("deposit", 5000))
    return books


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 2}, "is in format 2: upgrade"),
        ({"cause": "whim"}, "is no observation that this version knows"),
    ],
)
def test_an_observation_from_a_later_version_stops_a_replay_and_is_named(books, tmp_path, change, cause):
    first = next(read_topic(books.cluster, log := books.topics.observations.name))
    later = replace(Observation("order", "default", "sofa", "policy", position=2), **change)
    with Writer(books.cluster) as writer:
        value = Codec(books.cluster.settings, books.topics.observations).encode(later)
        writer.write(log, first.key(), value, partition=first.partition())
    error = cli(books, "replay", "--to", tmp_path / "orders.jsonl", status=1).stderr
    assert f"the record at {first.partition()}:1 of {log} {cause}" in error
    assert not (tmp_path / "orders.jsonl").exists()


def test_a_namespace_with_a_registry_gets_no_observation_in_the_other_encoding(books):
    copy = f"{books.topics.namespace}-copy"
    with running_registry() as registry:
        env = {"ORDERSTATE_SCHEMA_REGISTRY_URL": registry.url, "ORDERSTATE_SCHEMA_REGISTRY_AUTH": AUTH}
        cli(books, "replay", "--to", f"namespace:{copy}", **env)
    cluster = Cluster(Settings(brokers=books.cluster.settings.brokers))
    values = map(Message.value, read_topic(cluster, f"{copy}.observations"))
    assert [value[:1] for value in values] == [b"\0"]


def test_an_order_that_is_held_back_stays_so_when_the_new_log_is_replayed(books, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(shipping, "_reason_to_withhold", lambda *anything: "total_unknown")
        books.see("overlooked", payment("whole", 100))
    copy = f"{books.topics.namespace}-copy"
    cli(books, "replay", "--to", f"namespace:{copy}")
    cli(books, "replay", "--to", tmp_path / "facts.jsonl", "--entity", "order-fact", "--namespace", copy)
    facts = lines((tmp_path / "facts.jsonl").read_text())
    told = [(fact["type"], fact["reason"]) for fact in facts if fact["order_id"] == "overlooked"]
    assert told == [("order.payment_received", None), ("order.paid_withheld", "paused")]


def test_reading_a_partial_order_again_unchanged_is_no_new_revision(books, tmp_path):
    for _ in range(2):
        books.see("sofa", payment("balance", 15000))
    first = next(read_topic(books.cluster, books.topics.observations.name))
    cli(books, "replay", "--to", tmp_path / "late.jsonl", "--from-offsets", f"{first.partition()}:1")
    (sofa,) = lines((tmp_path / "late.jsonl").read_text())
    assert (sofa["revision"], sofa["flags"]) == (1, ["partial"])
