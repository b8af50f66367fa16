"""Writes from commands: outside any transaction, and never lost in silence."""

from collections.abc import Iterable, Mapping, Sequence
from types import TracebackType
from typing import Any, NamedTuple, Self

from confluent_kafka import KafkaError, KafkaException, Message

from orderstate.kafka.cluster import Cluster

Headers = Sequence[tuple[str, str | bytes | None]]
# Those of an Output, which are quicker to make as a plain tuple.
Fields = tuple[str, bytes | None, bytes | None, int, Headers]

# For records that may be written twice. An idempotent producer takes half a second to get its ID.
REPEATABLE = {"enable.idempotence": False, "acks": "all"}
# The timestamp that librdkafka replaces with the present time.
NOW = 0


class Output(NamedTuple):
    topic: str
    value: bytes | None
    key: bytes | None = None
    partition: int = -1
    headers: Headers = ()


class Writer:
    """Leaving the `with` block waits until Kafka has acknowledged every record, or raises."""

    def __init__(self, cluster: Cluster, config: Mapping[str, Any] | None = None) -> None:
        self._cluster = cluster
        failures: list[KafkaError] = []
        self._failures = failures

        def on_failure(error: KafkaError, message: Message) -> None:
            """A bound method would make a cycle, and keep the producer's buffers until it is collected."""
            if not failures:
                failures.append(error)

        self._producer = cluster.producer(
            {
                "message.timeout.ms": 30_000,
                "queue.buffering.max.kbytes": 32_768,
                "delivery.report.only.error": True,
                "on_delivery": on_failure,
                **(config or {}),
            }
        )

    def write(
        self, topic: str, key: bytes | None, value: bytes | None, headers: Headers = (), partition: int = -1
    ) -> None:
        self._produce(topic, value, key, partition, headers)

    def copy(self, topic: str, record: Message) -> None:
        """With its key, headers and time."""
        self._produce(topic, record.value(), record.key(), -1, record.headers(), record.timestamp()[1])

    def write_all(self, outputs: Iterable[Fields]) -> None:
        for topic, value, key, partition, headers in outputs:
            self._produce(topic, value, key, partition, headers)

    def flush(self) -> None:
        self._producer.flush()
        self._raise_if_failed()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: TracebackType | None) -> None:
        if not self._failures:
            self.flush()

    def _produce(
        self,
        topic: str,
        value: bytes | None,
        key: bytes | None,
        partition: int,
        headers: Any,
        time: int = NOW,
    ) -> None:
        produce = self._producer.produce
        while True:
            try:
                if not headers and time == NOW:  # Keywords take longer than the rest of the call.
                    return produce(topic, value, key, partition)
                return produce(topic, value, key, partition, timestamp=time, headers=list(headers or ()))
            except BufferError:
                self._producer.poll(0.01)
                self._raise_if_failed()

    def _raise_if_failed(self) -> None:
        if self._failures:
            with self._cluster.explained():
                raise KafkaException(self._failures[0])
