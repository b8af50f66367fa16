"""Arrow's type for a column."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from orderstate.kafka.columns import Column

# Times stay epoch milliseconds.
PLAIN = {
    "string": pa.string(),
    "boolean": pa.bool_(),
    "int": pa.int32(),
    "long": pa.int64(),
    "timestamp-millis": pa.int64(),
}


def arrow_type(column: Column, scalars: Mapping[str, Any] = PLAIN) -> Any:
    if column.kind == "array":
        return pa.list_(arrow_type(column.parts[0], scalars))
    if column.kind == "record":
        return pa.struct([(part.name, arrow_type(part, scalars)) for part in column.parts])
    return scalars[column.kind]
