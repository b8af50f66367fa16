"""The Avro schemas that ship with this version, and conversions of records that follow them."""

import json
from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import fastavro
from fastavro.schema import fingerprint, to_parsing_canonical_form

from orderstate.times import to_iso

Convert = Callable[[Any], Any]

NULL_BRANCH = ("null", None)


def schema_text(name: str) -> str:
    return (files("orderstate") / "schemas" / f"{name}.avsc").read_text(encoding="utf-8")


def released_texts(name: str) -> list[str]:
    """The schema as each release had it. Kept topics hold records in all of them."""
    releases = (files("orderstate") / "schemas" / "released").iterdir()
    found = (release / f"{name}.avsc" for release in releases)
    return [file.read_text(encoding="utf-8") for file in found if file.is_file()]


def plain_text(text: str) -> str:
    """Without logical types, so that times stay epoch milliseconds. The bytes are the same."""

    def plain(node: dict[str, Any]) -> Any:
        return node["type"] if "logicalType" in node else node

    return json.dumps(json.loads(text, object_hook=plain))


def parse_plain(text: str) -> Any:
    return fastavro.parse_schema(json.loads(plain_text(text)))


@cache
def plain_schema(name: str) -> Any:
    return parse_plain(schema_text(name))


def fingerprint_of(schema: Any) -> bytes:
    return bytes.fromhex(fingerprint(to_parsing_canonical_form(schema), "CRC-64-AVRO"))


class Form(NamedTuple):
    iso_times: bool = False
    # fastavro's (branch, value) pairs. Without them it validates a union's whole value before writing it.
    tagged_unions: bool = False


@cache
def converter(name: str, form: Form) -> Convert:
    """A function from a record as dicts to one with exactly the schema's fields, in that form."""
    parsed: Any = fastavro.parse_schema(json.loads(schema_text(name)))
    return _record(parsed, form, parsed["__named_schemas"])


def iso_times(name: str) -> Convert:
    """To a record as JSON shows it, with ISO 8601 times."""
    return converter(name, Form(iso_times=True))


def _compile(node: Any, form: Form, named: dict[str, Any]) -> Convert | None:
    """None where the value stays as it is, so that most fields are never visited."""
    if isinstance(node, str):
        return _compile(named[node], form, named) if node in named else None
    if isinstance(node, list):
        return _nullable(next(branch for branch in node if branch != "null"), form, named)
    if node["type"] == "record":
        return _record(node, form, named)
    if node["type"] == "array":
        item = _compile(node["items"], form, named)
        return (lambda items: [item(each) for each in items] if items else []) if item else list
    return to_iso if form.iso_times and node.get("logicalType") == "timestamp-millis" else None


def _nullable(branch: Any, form: Form, named: dict[str, Any]) -> Convert | None:
    inner = _compile(branch, form, named)
    if not form.tagged_unions:
        return inner and (lambda value: None if value is None else inner(value))
    tag = branch if isinstance(branch, str) else branch.get("name", branch["type"])
    return lambda value: NULL_BRANCH if value is None else (tag, inner(value) if inner else value)


def _record(node: Any, form: Form, named: dict[str, Any]) -> Convert:
    defaults = {field["name"]: field.get("default") for field in node["fields"]}
    compiled = ((field["name"], _compile(field["type"], form, named)) for field in node["fields"])
    changing = [(name, convert) for name, convert in compiled if convert]

    def convert_record(given: dict[str, Any]) -> dict[str, Any]:
        record = defaults | given
        for name, convert in changing:
            record[name] = convert(record[name])
        while len(record) > len(defaults):
            record.popitem()
        return record

    return convert_record
