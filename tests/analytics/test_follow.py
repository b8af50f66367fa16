import signal
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

import duckdb
import pytest

from orderstate.analytics import bookmark, following
from orderstate.analytics.following import Follower
from orderstate.api import Reader
from orderstate.errors import SettingsError
from orderstate.tabular import arrow
from tests.analytics.books import payment
from tests.replay.steps import cli, killed_at, lines, settle
from tests.support.deployment import eventually

SHIP_ONCE = Path(__file__).parents[2] / "examples" / "ship_once.py"
TOTALS = """SELECT (SELECT list(order_id ORDER BY order_id) FROM orders), (SELECT count(*) FROM payments),
    (SELECT sum(amount_net) FROM orders), (SELECT sum(net_change) FROM order_facts)"""


def totals(path):
    with duckdb.connect(path) as database:
        return database.execute(TOTALS).fetchone()


@pytest.fixture
def path(books, tmp_path):
    """An export of two orders, after which one is refunded in part, one erased and a third paid."""
    books.see("lamp", payment("lamp", 900))
    books.see("private", payment("private", 7000))
    cli(books, "export", "--to", tmp_path / "shop.duckdb")
    books.see("lamp", payment("lamp", 900, refund=(100, "2026-01-11")))
    books.erase("private")
    books.see("rug", payment("rug", 50))
    return tmp_path / "shop.duckdb"


def test_a_signal_while_rows_are_loading_reaches_its_handler_and_loses_nothing(books, path, monkeypatch):
    def signalled(parts, batches=arrow.batches):
        signal.raise_signal(signal.SIGINT)
        yield from batches(parts)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(arrow, "batches", signalled)
        Follower(books.cluster, path).catch_up()
    Follower(books.cluster, path).catch_up()
    assert totals(path) == (["lamp", "rug"], 2, 850, 850)


def test_changes_apply_once_despite_a_crash_and_a_second_follower(books, path):
    killed_at(bookmark, "save", 1, Follower(books.cluster, path).catch_up)
    assert totals(path) == (["lamp", "private"], 2, 7900, 7900)
    first, second = Follower(books.cluster, path), Follower(books.cluster, path)
    for follower in (first, second, Follower(books.cluster, path)):
        follower.catch_up()
        assert totals(path) == (["lamp", "rug"], 2, 850, 850)


def test_file_that_may_have_missed_a_tombstone_is_loaded_afresh(books, path, monkeypatch):
    with duckdb.connect(path) as database:
        database.execute("INSERT INTO orders (tenant, order_id) VALUES ('default', 'long gone')")
        database.execute("CREATE TABLE mine AS SELECT 1")
    monkeypatch.setattr(following, "TRUSTED_MS", 0)
    Follower(books.cluster, path).catch_up()
    assert totals(path) == (["lamp", "rug"], 2, 850, 850)
    assert books.sql("SELECT count(*) n FROM mine", "--from", path) == [{"n": 1}]


def test_follower_refuses_a_file_that_is_not_its_own(shop, path, tmp_path):
    duckdb.connect(tmp_path / "theirs.duckdb").close()
    assert "not written by" in cli(shop, "export", "--to", tmp_path / "theirs.duckdb", "-f", status=2).stderr
    with pytest.raises(SettingsError, match="another namespace"):
        Follower(shop.cluster, path).catch_up()


def test_follower_and_shipper_survive_kills_beside_a_real_worker(deployment, stripe):
    path, warehouse = deployment.folder / "shop.duckdb", deployment.folder / "warehouse.sqlite"

    def shows(orders, net):
        query = "SELECT count(DISTINCT order_id) orders, sum(net_change) net FROM order_facts"
        assert lines(cli(deployment, "sql", query, "--from", path, "--json").stdout) == [
            {"orders": orders, "net": net}
        ]
        with closing(sqlite3.connect(warehouse)) as database:
            assert database.execute("SELECT 1 FROM sqlite_master WHERE name = 'shipments'").fetchall()
            assert database.execute("SELECT count(*) FROM shipments").fetchone() == (orders,)

    deployment.start_worker()
    cli(deployment, "payout", "approve", "ob1", "--amount", 10000, "--currency", "USD", "--by", "finance")
    for number in (1, 2):
        follower = deployment.start("export", "--to", str(path), "--follow", "--every", "0.5")
        shipper = deployment.start(str(warehouse), program=(sys.executable, SHIP_ONCE))
        follower.await_log("Keeping")
        stripe.pay(f"order-{number}", 1000, total=1000)
        settle(deployment, f"order-{number}", amount_paid=1000)
        eventually(lambda number=number: shows(number, 1000 * number))
        follower.kill()
        shipper.kill()
    for entity in ("payout", "journal"):
        assert (
            "1 same"
            in cli(deployment, "diff", path, f"namespace:{deployment.namespace}", "--entity", entity).stdout
        )
    reader = Reader(deployment.brokers, deployment.namespace)
    assert reader.payout("ob1").amount_payable == 10000
    assert [entry.amount for entry in reader.journal()] == [10000]
    assert {fact.obligation_id for fact in reader.payout_facts()} == {"ob1"}
