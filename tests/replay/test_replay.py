import hashlib
import json

import duckdb
import pytest
from confluent_kafka import TopicPartition, murmur2
from confluent_kafka.admin import AdminClient

from orderstate.kafka import offsets
from orderstate.kafka.cluster import Cluster
from orderstate.replay import to_namespace
from orderstate.replay.rebuild import Rebuild
from orderstate.replay.to_file import PartFile
from orderstate.replay.to_namespace import NamespacePart
from tests.replay.steps import as_json, cli, killed_at, lines, replay, settle, shipped, states_in
from tests.support.deployment import eventually

NO_KEY = {"STRIPE_API_KEY": None, "STRIPE_WEBHOOK_SECRET": None, "ORDERSTATE_STRIPE_API_BASE": None}


def unerased(by_key):
    return {key: values for key, values in by_key.items() if key != "default/private"}


def observations_of(deployment, order):
    key = f"default/{order}".encode()
    return [message for message in deployment.follow("observations").messages if message.key() == key]


def test_a_full_replay_equals_the_live_state_and_needs_no_provider(shop, tmp_path):
    requests, target = len(shop.stripe.requests), tmp_path / "orders.jsonl"
    manifest = replay(shop, target, **NO_KEY)
    assert states_in(target) == as_json(shop.latest())
    assert len(shop.stripe.requests) == requests
    assert manifest == json.loads((tmp_path / "orders.jsonl.manifest.json").read_text())
    assert manifest["sha256"] == hashlib.sha256(target.read_bytes()).hexdigest()
    counts = manifest["counts"]
    assert (counts["states"], counts["erased"], counts["partial"]) == (len(shop.latest()), 1, 0)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["orders.jsonl", "orders.jsonl.manifest.json"]


@pytest.mark.parametrize("name", ["orders.csv", "orders.parquet", "rebuilt.duckdb"])
def test_every_format_holds_the_same_orders(shop, tmp_path, name):
    replay(shop, tmp_path / name)
    database, table = (
        (tmp_path / name, "orders") if "duckdb" in name else (":memory:", f"'{tmp_path / name}'")
    )
    with duckdb.connect(database) as connection:
        found = dict(connection.sql(f"select order_id, amount_paid from {table}").fetchall())
    assert found == {state["order_id"]: state["amount_paid"] for state in shop.latest().values()}


def test_several_processes_write_the_same_file(shop, tmp_path):
    alone = replay(shop, tmp_path / "alone.jsonl")
    together = json.loads(shop.run("replay", "--to", tmp_path / "both.jsonl", "--jobs", 2, "--json").stdout)
    assert (together["sha256"], together["checksum"]) == (alone["sha256"], alone["checksum"])


def test_a_replay_without_the_analytics_extra_writes_the_same(shop, sibling, tmp_path, monkeypatch):
    with_it, copy = replay(shop, tmp_path / "with.jsonl"), sibling(shop, 2)
    monkeypatch.setattr("orderstate.kafka.encoding.has_columnar", lambda: False)
    without = replay(shop, tmp_path / "without.jsonl")
    assert (without["sha256"], without["checksum"]) == (with_it["sha256"], with_it["checksum"])
    replay(shop, copy)
    assert unerased(copy.by_key("orders")) == unerased(shop.by_key("orders"))


@pytest.mark.parametrize(("entity", "topic"), [("order-fact", "order-facts"), ("journal", "journal")])
def test_facts_and_the_journal_come_back_with_their_ids(shop, tmp_path, entity, topic):
    replay(shop, tmp_path / "log.jsonl", "--entity", entity)
    live = [record for records in unerased(shop.by_key(topic)).values() for record in as_json(records)]
    assert live and {r["id"]: r for r in lines((tmp_path / "log.jsonl").read_text())} == {
        r["id"]: r for r in live
    }


def test_a_replay_up_to_a_time_shows_what_was_known_then_but_never_an_erased_order(shop, tmp_path):
    replay(shop, tmp_path / "then.jsonl", "--until", shop.after_deposit)
    states = states_in(tmp_path / "then.jsonl")
    assert states["default/sofa"]["amount_paid"] == 5000
    assert "default/typo" in states and not {"default/mended", "default/private"} & states.keys()


def test_an_erasure_past_the_last_offset_still_counts(shop, tmp_path):
    erase = observations_of(shop, "private")[-1]
    replay(shop, tmp_path / "before.jsonl", "--until-offsets", f"{erase.partition()}:{erase.offset()}")
    assert "private" not in (tmp_path / "before.jsonl").read_text()


def test_a_range_that_starts_within_a_history_flags_that_order_and_gives_it_no_facts(shop, tmp_path):
    last = observations_of(shop, "sofa")[-1]
    extent = ("--from-offsets", f"{last.partition()}:{last.offset()}")
    assert replay(shop, tmp_path / "late.jsonl", *extent)["counts"]["partial"] >= 1
    states, live = states_in(tmp_path / "late.jsonl"), as_json(shop.latest())
    assert "partial" in states["default/sofa"]["flags"]
    assert all(state == live[key] for key, state in states.items() if "partial" not in state["flags"])
    replay(shop, tmp_path / "facts.jsonl", "--entity", "order-fact", *extent)
    assert "sofa" not in (tmp_path / "facts.jsonl").read_text()


def test_a_file_is_replaced_only_when_asked(shop, tmp_path):
    target = tmp_path / "orders.jsonl"
    target.write_text("mine")
    assert "--overwrite" in cli(shop, "replay", "--to", target, status=2).stderr
    assert target.read_text() == "mine"
    replay(shop, target, "--overwrite")
    assert "default/sofa" in states_in(target)


def test_a_killed_replay_leaves_no_file_and_resumes_with_the_partitions_that_are_left(
    shop, tmp_path, monkeypatch
):
    target, folded, run = tmp_path / "orders.jsonl", [], Rebuild.run
    killed_at(PartFile, "run", 3, lambda: replay(shop, target))
    assert not target.exists()
    monkeypatch.setattr(
        PartFile, "run", lambda part, tick: (folded.append(part.span.partition), run(part, tick))
    )
    replay(shop, target)
    assert folded == [2] and states_in(target) == as_json(shop.latest())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--to", "orders.xlsx"), "ends in .jsonl"),
        (("--to", "namespace:"), "namespace"),
        (("--to", "namespace:a b"), "'a b'"),
        (("--to", "x.jsonl", "--from-offsets", "12"), "PARTITION:OFFSET"),
        (("--to", "x.jsonl", "--from-offsets", "0:1,0:2"), "once for a partition"),
        (("--to", "x.jsonl", "--from-offsets", "7:0"), "no partition 7"),
        (("--to", "x.jsonl", "--until-offsets", "0:999999"), "ends at"),
        (("--to", "x.jsonl", "--from-offsets", "0:5", "--until-offsets", "0:2"), "is past"),
        (("--to", "x.jsonl", "--until", "yesterday"), "is not a time"),
        (("--to", "x.jsonl", "--raw"), "namespace:NAME"),
    ],
)
def test_a_wrong_request_is_refused_with_its_cause(shop, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    assert message in cli(shop, "replay", *arguments, status=2).stderr
    assert not list(tmp_path.iterdir())


def test_a_namespace_with_other_partitions_gets_every_record_once_though_the_replay_is_killed(
    shop, sibling, monkeypatch
):
    copy, cluster = sibling(shop, 2), Cluster(shop.settings)
    inputs = cluster.partitions(f"{shop.namespace}.webhooks")
    before = offsets.committed(cluster, f"{shop.namespace}.worker", inputs)
    monkeypatch.setattr("orderstate.kafka.reading.BATCH", 7)
    monkeypatch.setattr(to_namespace, "COMMIT_SECONDS", 0)
    killed_at(NamespacePart, "on_outcome", 17, lambda: replay(shop, copy))
    manifest = replay(shop, copy, **NO_KEY)
    for topic in ("orders", "order-facts", "observations", "payouts", "payout-facts", "journal"):
        assert unerased(copy.by_key(topic)) == unerased(shop.by_key(topic))
    assert [seen["kind"] for seen in copy.by_key("observations")["default/private"]] == ["erase"]
    assert all(m.partition() == murmur2(m.key(), 2) for m in copy.follow("orders").messages)
    assert manifest["counts"]["observations"] == sum(map(len, unerased(shop.by_key("observations")).values()))
    assert offsets.committed(cluster, f"{shop.namespace}.worker", inputs) == before

    assert "--overwrite" in cli(shop, "replay", "--to", f"namespace:{copy.namespace}", status=2).stderr
    assert "is a replay one" in copy.run("worker", status=2).stderr
    back = ("replay", "--to", f"namespace:{shop.namespace}", "--overwrite")
    assert "is a live one" in cli(copy, *back, status=2).stderr
    assert "its own source" in cli(shop, *back, status=2).stderr


def test_overwriting_a_namespace_starts_it_afresh_and_a_ranged_one_cannot_be_promoted(shop, sibling):
    copy = sibling(shop, 1)
    replay(shop, copy)
    replay(shop, copy, "--overwrite", "--until", shop.after_deposit)
    assert copy.latest()["default/sofa"]["amount_paid"] == 5000 and "default/mended" not in copy.by_key()
    assert "--until" in cli(shop, "promote", copy.namespace, status=2).stderr


def test_raw_tries_another_linking_rule_on_a_range_in_isolation(deployment, stripe, sibling):
    deployment.start_worker()
    for order, cart in (("early", "cart-early"), ("A", "cart-A"), ("secret", "secret")):
        stripe.payments.edit_metadata(stripe.pay(order, 5000), cart=cart)
        settle(deployment, order, amount_paid=5000)
        if order == "early":
            starts = raw_ends(deployment)
    for _ in range(5):
        stripe.payments.edit_metadata(stripe.pay("parts", 10), cart="cart-parts")
    settle(deployment, "parts", amount_paid=50)
    ends = raw_ends(deployment)
    stripe.pay("late", 100)
    cli(deployment, "erase", "secret")
    cli(deployment, "declare", "cart-A", "--total", 9000, "--currency", "USD")
    settle(deployment, "cart-A", amount_total=9000)
    settle(deployment, "late", amount_paid=100)
    eventually(lambda: cli(deployment, "get", "secret", status=1))
    trial, live = sibling(deployment, 2), deployment.latest()

    extent = ("--from-offsets", starts, "--until-offsets", ends, "--partitions", 2)
    stripe.requests.clear()
    rule = {"ORDERSTATE_ORDER_ID_KEY": "cart", "ORDERSTATE_STRIPE_MAX_RPS": "6"}
    deployment.run("replay", "--raw", "--to", f"namespace:{trial.namespace}", *extent, **rule)
    assert {key: (s["amount_paid"], s["amount_total"]) for key, s in trial.latest().items()} == {
        "default/cart-A": (5000, 9000),
        "default/cart-parts": (50, 50),
    }
    assert stripe.requests.peak_rate() <= 4  # Half the limit, and one for a request that was slow to arrive.
    assert deployment.latest() == live


def raw_ends(deployment):
    cluster = Cluster(deployment.settings)
    ends = cluster.end_offsets(cluster.partitions(f"{deployment.namespace}.webhooks"))
    return ",".join(f"{partition}:{end}" for (_, partition), end in ends.items())


def test_an_erased_order_stays_erased_and_lost_observations_are_reported(deployment, stripe, tmp_path):
    deployment.start_worker()
    payment, other = stripe.pay("gone", 5000, total=5000), stripe.pay("kept", 5000, total=5000)
    settle(deployment, "gone", amount_paid=5000)
    settle(deployment, "kept", amount_paid=5000)
    target = tmp_path / "orders.jsonl"
    killed_at(type(tmp_path), "replace", 1, lambda: replay(deployment, target))
    cli(deployment, "erase", "gone")
    eventually(lambda: cli(deployment, "get", "gone", status=1))
    replay(deployment, target)
    assert list(states_in(target)) == ["default/kept"]
    ledger = {m.key(): m.value() for m in deployment.follow("internal.orders-changelog").messages}
    assert b"holdings" in ledger[b"default/kept"] and b"holdings" not in ledger[b"default/gone"]

    stripe.refund(payment, 100)
    stripe.refund(other, 100)
    settle(deployment, "kept", amount_refunded=100)
    stripe.refund(payment, 100)
    stripe.refund(other, 100)
    stripe.take_webhooks()  # Lost, so that only a sweep finds these two.
    cli(deployment, "backfill", "--since", "1h")
    settle(deployment, "kept", amount_refunded=200)
    eventually(deployment.assert_idle)
    assert list(deployment.latest()) == ["default/kept"] and shipped(deployment) == ["gone", "kept"]

    last = observations_of(deployment, "kept")[-1]
    lost = TopicPartition(last.topic(), last.partition(), last.offset())
    admin = AdminClient({"bootstrap.servers": deployment.brokers})
    admin.delete_records([lost])[lost].result()
    manifest = replay(deployment, target, "--overwrite")
    assert manifest["gaps"] == [{"partition": last.partition(), "start": 0, "end": last.offset()}]
    assert states_in(target)["default/kept"]["flags"] == ["partial"]
