"""The public topics as tables: their names, keys and columns, all taken from the Avro schemas."""

from typing import NamedTuple

from orderstate.kafka.columns import Column, columns_of
from orderstate.kafka.topics import Topic, Topics


class Table(NamedTuple):
    name: str
    # As `--entity` calls it.
    entity: str
    schema: str
    # With the tenant, this is a record's key in the topic.
    owner: str
    # With the tenant, these tell one row from another.
    identity: tuple[str, ...]
    # The money that is at stake where a row differs.
    money: str | None = None
    child_prefix: str = ""

    @property
    def is_state(self) -> bool:
        return self.identity == (self.owner,)

    @property
    def columns(self) -> tuple[Column, ...]:
        return columns_of(self.schema)

    @property
    def children(self) -> dict[str, Column]:
        """The lists that get a table of their own, by its name."""
        return {self.child_prefix + column.name: column for column in self.columns if column.is_table}

    def topic(self, topics: Topics) -> Topic:
        return next(topic for topic in topics.fixed if topic.schema == self.schema)


ORDERS = Table("orders", "order", "order_state", "order_id", ("order_id",), "amount_net")
ORDER_FACTS = Table("order_facts", "order-fact", "order_fact", "order_id", ("id",), "net_change")
OBSERVATIONS = Table(
    "observations",
    "observation",
    "observation",
    "entity_id",
    ("entity", "entity_id", "position"),
    None,
    "observation_",
)
TABLES = (
    ORDERS,
    ORDER_FACTS,
    Table("subscriptions", "subscription", "subscription_state", "subscription_id", ("subscription_id",)),
    Table(
        "payouts", "payout", "payout_state", "obligation_id", ("obligation_id",), "amount_payable", "payout_"
    ),
    Table("payout_facts", "payout-fact", "payout_fact", "obligation_id", ("id",), "amount"),
    Table("journal", "journal", "journal_entry", "obligation_id", ("id",), "amount", "journal_"),
    OBSERVATIONS,
)
# The observations are as large as all the rest, and few queries need them.
USUAL = tuple(table for table in TABLES if table is not OBSERVATIONS)
BY_ENTITY = {table.entity: table for table in TABLES}
BY_SCHEMA = {table.schema: table for table in TABLES}


def is_amount(column: Column) -> bool:
    return column.kind == "long" and column.name.startswith(("amount", "net_change"))
