"""Batches go through another Avro library than single records, so each is held against the other."""

import io
import json

import fastavro
import msgspec
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st
from msgspec import inspect
from msgspec.structs import replace

from orderstate import api
from orderstate.domain.observations import Observation, Prompt
from orderstate.domain.orders.state import derive
from orderstate.errors import OrderstateError
from orderstate.kafka import encoding, strides
from orderstate.kafka.encoding import Codec
from orderstate.kafka.schemas import fingerprint_of, schema_text
from orderstate.kafka.topics import Topics
from orderstate.settings.model import Settings
from tests.analytics.books import payment

CODECS = {topic.schema: Codec(Settings(), topic) for topic in Topics(Settings()).fixed if topic.schema}
SHAPES = {
    "observation": Observation,
    "order_state": api.OrderState,
    "order_fact": api.OrderFact,
    "subscription_state": api.SubscriptionState,
    "payout_state": api.PayoutState,
    "payout_fact": api.PayoutFact,
    "journal_entry": api.JournalEntry,
}
LOG = CODECS["observation"]
SEEN = Observation("order", "shop", "größe", "payment", payment("p", 5000, refund=(100, "2026-01-12")))
# Shrinking records this large takes minutes.
quick = settings(
    derandomize=True,
    deadline=None,
    max_examples=40,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
NARROW = {"format", "partition", "attempt", "currency_exponent"}


def any_of(info, name=""):
    bits = 31 if name in NARROW else 63
    match info:
        case inspect.StructType():
            return st.builds(
                info.cls, **{field.name: any_of(field.type, field.name) for field in info.fields}
            )
        case inspect.UnionType():
            return st.one_of([any_of(each, name) for each in info.types])
        case inspect.LiteralType():
            return st.sampled_from(info.values)
        case inspect.VarTupleType():
            return st.lists(any_of(info.item_type), max_size=2).map(tuple)
        case inspect.ListType():
            return st.lists(any_of(info.item_type), max_size=2)
    return {
        inspect.IntType: st.integers(-(2**bits), 2**bits - 1),
        inspect.StrType: st.text(max_size=4),
        inspect.BoolType: st.booleans(),
        inspect.NoneType: st.none(),
    }[type(info)]


def several(shape):
    return st.lists(any_of(inspect.type_info(shape)), max_size=4)


@pytest.mark.parametrize("schema", CODECS)
@quick
@given(st.data())
def test_a_batch_has_the_bytes_and_the_fields_of_its_single_records(schema, data):
    codec, records = CODECS[schema], data.draw(several(SHAPES[schema]))
    values = list(map(codec.encode, records))
    assert list(codec.encode_all(records)) == values
    assert list(codec.decode_all(values)) == list(map(codec.decode, values))


@quick
@given(several(Observation))
def test_observations_come_back_as_they_were_and_are_stored_alike(written):
    values = list(map(LOG.encode, written))
    found = LOG.decode_as(Observation, values)
    assert found == written
    singly = [msgspec.convert(LOG.decode(value), Observation) for value in values]
    assert msgspec.msgpack.encode(found) == msgspec.msgpack.encode(singly)


def test_no_damaged_byte_gives_anything_but_an_error_or_what_fastavro_reads():
    whole, refused = LOG.encode(SEEN), 0
    cut = [whole[:end] for end in range(len(whole))]
    changed = [start + bytes([byte]) + whole[len(start) + 1 :] for start in cut for byte in (0, 3, 127, 255)]
    for value in cut + changed:
        try:
            found = list(LOG.decode_all([whole, value, whole]))
        except OrderstateError as error:
            refused += "observations" in str(error)
        else:
            assert found[1] == LOG.decode(value)
    assert refused > len(cut)


def test_text_that_is_not_utf_8_never_reaches_a_columnar_file():
    with pytest.raises(OrderstateError, match="unreadable"):
        list(LOG.arrow_batches([LOG.encode(SEEN).replace(b"shop", b"sh\xffp")]))


def test_a_missing_amount_is_refused_and_not_written_as_zero():
    with pytest.raises(ValueError, match="amount is missing"):
        list(LOG.encode_all([replace(SEEN, payment=replace(SEEN.payment, amount=None))]))


@pytest.mark.parametrize("order", [(0, 1), (1, 0)])
def test_a_batch_may_mix_todays_schema_with_an_older_one(monkeypatch, order):
    older = json.loads(schema_text("observation"))
    older["fields"] = [field for field in older["fields"] if field["name"] != "prompts"]
    monkeypatch.setattr(encoding, "released_texts", lambda name: [json.dumps(older)])
    fastavro.schemaless_writer(body := io.BytesIO(), older, LOG.decode(LOG.encode(SEEN)))
    prompted = replace(SEEN, prompts=(Prompt("evt_1"),))
    pairs = [(b"\xc3\x01" + fingerprint_of(older) + body.getvalue(), SEEN), (LOG.encode(prompted), prompted)]
    values, expected = zip(*(pairs[place] for place in order), strict=True)
    assert LOG.decode_as(Observation, values) == list(expected)


def test_large_records_are_taken_a_few_at_a_time_and_none_is_lost():
    values = [bytes([number]) * 900_000 for number in range(9)] + [b"small"] * 2500
    runs = list(strides.encoded_strides(values))
    assert [value for run in runs for value in run] == values
    assert max(sum(map(len, run)) for run in runs) < 2_200_000 and max(map(len, runs)) == 1000

    crowded = derive("shop", "A", [payment(f"p{number}", 1) for number in range(5000)], None)
    sizes = [len(run) for run in strides.record_strides("order_state", [crowded] * 100)]
    assert sum(sizes) == 100 and max(sizes) <= 4
