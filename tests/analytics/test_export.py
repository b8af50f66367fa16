import csv
import signal
import subprocess
import sys
import time
from datetime import UTC, datetime

import duckdb
import pyarrow.parquet
import pytest

from orderstate.api import Reader
from orderstate.cli.tables import ENTITIES
from orderstate.kafka.cluster import Cluster
from orderstate.tabular import database, files
from orderstate.tabular.tables import BY_ENTITY
from tests.analytics.books import AWKWARD_IDS, payment
from tests.replay.steps import cli, killed_at, states_in
from tests.support.deployment import eventually

ORDERS = {"sofa", "piano", "tea", *AWKWARD_IDS}


@pytest.mark.parametrize("suffix", files.SUFFIXES)
def test_every_format_reads_back_equal_to_its_namespace(shop, tmp_path, suffix, monkeypatch):
    monkeypatch.setattr(database, "SLICE_ROWS", 4)
    cli(shop, "export", "--to", tmp_path / f"orders{suffix}")
    report = shop.diff(tmp_path / f"orders{suffix}", shop.side)
    assert report["counts"] == {"same": len(ORDERS), "missing": 0, "extra": 0, "changed": 0}
    assert {"payments", "flags", "paid_at", "revision"} <= set(report["fields"])
    assert [path.name for path in tmp_path.iterdir()] == [f"orders{suffix}"]


def test_export_has_the_latest_state_and_no_erased_order(shop, tmp_path):
    cli(shop, "export", "--to", tmp_path / "orders.jsonl", "--jobs", 2)
    states = states_in(tmp_path / "orders.jsonl")
    assert set(states) == {f"default/{order}" for order in ORDERS}
    assert states["default/sofa"]["amount_net"] == 15500
    assert states["default/sofa"]["paid_at"] == "2026-01-10T00:00:00.000Z"


def test_database_has_child_tables_real_types_and_nothing_of_an_erased_order(shop, tmp_path):
    cli(shop, "export", "--to", tmp_path / "shop.duckdb", "--entity", "all")
    with duckdb.connect(tmp_path / "shop.duckdb") as file:
        refunds = file.sql("SELECT order_id, payment_id, amount, created_at FROM refunds").fetchall()
        assert refunds == [("sofa", "balance", 4500, datetime(2026, 1, 12, tzinfo=UTC))]
        for column in ("order_id FROM payments", "order_id FROM order_facts", "entity_id FROM observations"):
            assert {order for (order,) in file.sql(f"SELECT {column}").fetchall()} == ORDERS


def test_parquet_has_real_types(shop, tmp_path):
    cli(shop, "export", "--to", tmp_path / "orders.parquet")
    rows = pyarrow.parquet.read_table(tmp_path / "orders.parquet").to_pylist()
    (refund,) = next(row["refunds"] for row in rows if row["order_id"] == "sofa")
    assert (refund["amount"], refund["created_at"]) == (4500, datetime(2026, 1, 12, tzinfo=UTC))


def test_csv_text_cannot_become_a_formula_or_lose_its_zeros(shop, tmp_path):
    cli(shop, "export", "--to", tmp_path / "orders.csv")
    with (tmp_path / "orders.csv").open(newline="", encoding="utf-8") as file:
        assert {"sofa", "'=1+1", "'00123", "a;'=b"} <= {row["order_id"] for row in csv.DictReader(file)}
    assert b";=" not in (tmp_path / "orders.csv").read_bytes()


def test_file_is_replaced_only_when_told_and_only_by_a_whole_one(shop, tmp_path):
    (path := tmp_path / "orders.csv").write_text("mine")
    assert "--overwrite" in cli(shop, "export", "--to", path, status=2).stderr
    killed_at(files, "move_into_place", 1, lambda: cli(shop, "export", "--to", path, "--overwrite"))
    assert path.read_text() == "mine"
    cli(shop, "export", "--to", path, "--overwrite")
    assert "sofa" in path.read_text()


def test_text_formats_work_without_the_analytics_extra(shop, tmp_path):
    program = "import sys; sys.modules.update(duckdb=None, pyarrow=None); import orderstate.__main__"

    def run(*arguments):
        command = [sys.executable, "-c", program, *arguments]
        return subprocess.run(command, env=shop.env, cwd=tmp_path, capture_output=True, text=True)

    assert run("export", "--to", "a.csv").returncode == 0
    assert run("diff", "a.csv", shop.side).returncode == 0
    assert "orderstate[analytics]" in run("export", "--to", "a.parquet").stderr


def test_snapshot_never_shows_a_state_without_its_facts(books, monkeypatch):
    """The offsets are first reported as they are while a commit has reached only the states."""
    producer = books.cluster.producer({"transactional.id": books.side})
    producer.init_transactions(60)
    producer.begin_transaction()
    for topic, value, key, partition, _ in books.records("lamp", "payment", payment=payment("lamp", 900)):
        producer.produce(topic, value, key, partition)
    producer.flush(60)
    partitions = [each for name in ("orders", "order-facts") for each in books.partitions(name)]
    before = books.cluster.stable_offsets(partitions)
    producer.commit_transaction(60)
    halfway = [before | books.cluster.end_offsets(books.partitions("orders"))]
    stable_offsets = Cluster.stable_offsets

    def first_halfway(cluster, partitions):
        offsets = stable_offsets(cluster, partitions)
        return offsets | halfway.pop() if halfway and before.keys() <= offsets.keys() else offsets

    monkeypatch.setattr(Cluster, "stable_offsets", first_halfway)
    query = "SELECT (SELECT sum(amount_net) FROM orders) net, (SELECT sum(net_change) FROM order_facts) told"
    assert books.sql(query) == [{"net": 900, "told": 900}]
    assert not halfway


def test_sql_prints_a_table_or_csv_and_names_a_mistake(shop, tmp_path):
    cli(shop, "export", "--to", path := tmp_path / "shop.duckdb")
    query = "SELECT order_id, amount_net FROM orders WHERE order_id IN ('sofa', '=1+1') ORDER BY 2"
    table = cli(shop, "sql", query, "--from", path).stdout
    assert table.splitlines() == ["order_id  amount_net", "=1+1             100", "sofa           15500"]
    assert cli(shop, "sql", query, "--from", path, "--csv").stdout.splitlines()[1] == "'=1+1,100"
    assert "amount_nt" in cli(shop, "sql", "SELECT amount_nt FROM orders", "--from", path, status=2).stderr
    assert "read-only" in cli(shop, "sql", "DELETE FROM orders", "--from", path, status=2).stderr


def test_reader_gives_typed_states_and_facts(shop):
    reader = Reader(shop.env["ORDERSTATE_BROKERS"], shop.env["ORDERSTATE_NAMESPACE"])
    assert [refund.amount for refund in reader.order("sofa").refunds] == [4500]
    assert reader.order("private") is None
    assert {order.order_id for order in reader.orders()} == ORDERS
    shipped = [fact.order_id for fact in reader.order_facts() if fact.type == "order.paid"]
    assert sorted(shipped) == sorted(ORDERS - {"piano"})


def test_options_offer_every_table():
    assert set(ENTITIES) == set(BY_ENTITY)


def test_ctrl_c_ends_a_long_query_without_a_traceback(shop, tmp_path):
    cli(shop, "export", "--to", tmp_path / "shop.duckdb")
    endless = "COPY (SELECT 1) TO 'begun'; SELECT count(*) FROM range(1e15::BIGINT) t(n) WHERE hash(n) = 1"
    command = [sys.executable, "-m", "orderstate", "sql", "--from", "shop.duckdb", endless]

    def has_begun():
        assert (tmp_path / "begun").exists()

    with subprocess.Popen(command, env=shop.env, cwd=tmp_path, stderr=subprocess.PIPE) as query:
        try:
            eventually(has_begun)
            time.sleep(0.2)
            query.send_signal(signal.SIGINT)
            assert (query.communicate(timeout=60)[1], query.returncode) == (b"", 130)
        finally:
            query.kill()
