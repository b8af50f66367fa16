"""An Arrow batch as the domain's own records. It gives what `msgspec.convert` would, without a dict for each."""

from collections.abc import Callable
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar

from msgspec import ValidationError, inspect

T = TypeVar("T")

_type_info: Callable[[Any], inspect.Type] = cache(inspect.type_info)


def scatter(batch: Any, shape: type[T]) -> list[T]:
    """`shape` takes its fields by position, and its lists are tuples."""
    return _values(batch.to_struct_array(), _type_info(shape))


def _values(array: Any, info: inspect.Type) -> list[Any]:
    if array.null_count == len(array):
        return [None] * len(array)
    match info:
        case inspect.UnionType(types=(inner, inspect.NoneType())):
            return _values(array, inner)
        case inspect.StructType() if array.null_count:
            present = iter(_values(array.drop_null(), info))
            return [next(present) if valid else None for valid in array.is_valid().to_pylist()]
        case inspect.StructType(cls=shape, fields=fields):
            return list(map(shape, *(_values(array.field(field.name), field.type) for field in fields)))
        case inspect.VarTupleType(item_type=item):
            items = tuple(_values(array.values, item))
            if not items:
                return [()] * len(array)
            return [items[start:end] for start, end in pairwise(array.offsets.to_pylist())]
        case inspect.LiteralType(values=known):
            return _words(array, known)
    values: list[Any] = array.to_pylist()
    return values


def _words(array: Any, known: tuple[object, ...]) -> list[Any]:
    """The domain's own strings, since msgspec omits a default only if it is that very object."""
    own = {word: word for word in (*known, None)}
    try:
        return list(map(own.__getitem__, array.to_pylist()))
    except KeyError as word:
        raise ValidationError(f"Invalid enum value {word}") from None
