"""An Avro schema as a tree of columns."""

import json
from functools import cache
from typing import Any, Literal, NamedTuple

import fastavro

from orderstate.kafka.schemas import schema_text

Kind = Literal["string", "long", "int", "boolean", "timestamp-millis", "array", "record"]


class Column(NamedTuple):
    name: str
    kind: Kind
    nullable: bool
    # A record's fields, or an array's one item.
    parts: tuple["Column", ...] = ()

    @property
    def is_table(self) -> bool:
        return self.kind == "array" and self.parts[0].kind == "record"


@cache
def columns_of(schema: str) -> tuple[Column, ...]:
    parsed: Any = fastavro.parse_schema(json.loads(schema_text(schema)))
    return _column(schema, parsed, parsed["__named_schemas"]).parts


def _column(name: str, node: Any, named: dict[str, Any]) -> Column:
    if isinstance(node, list):
        return _column(name, next(each for each in node if each != "null"), named)._replace(nullable=True)
    if isinstance(node, str):
        node = named.get(node, {"type": node})
    parts = [(field["name"], field["type"]) for field in node.get("fields", ())]
    parts += [("item", node["items"])] if "items" in node else []
    kind = node.get("logicalType", node["type"])
    return Column(name, kind, False, tuple(_column(*part, named) for part in parts))
