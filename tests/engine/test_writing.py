import pytest

from orderstate.errors import OrderstateError
from orderstate.kafka.cluster import Cluster
from orderstate.kafka.topics import Topics, ensure
from orderstate.kafka.writing import Writer
from orderstate.settings.model import Settings


def test_a_record_that_the_broker_refuses_fails_the_write(brokers, namespace):
    cluster = Cluster(settings := Settings(brokers=brokers, namespace=namespace, partitions=1))
    ensure(cluster, [compacted := Topics(settings).orders])
    with pytest.raises(OrderstateError), Writer(cluster) as writer:
        writer.write(compacted.name, None, b"a compacted topic needs a key")
