"""Records for compiled code, declared as annotated classes so that a type checker knows their fields."""

from collections.abc import Callable
from typing import Annotated, TypeVar, get_args

import numpy as np

from engine.native.pointers import viewer

Record = TypeVar("Record")
Address = int
# `Annotated[Words, 64, 16]` is an array of that shape. Any other field is an integer of 64 bits.
Bytes = Annotated[np.ndarray, "u1"]
Halfwords = Annotated[np.ndarray, "u2"]
Words = Annotated[np.ndarray, "u4"]
Integers = Annotated[np.ndarray, "i8"]


def layout_of(record: type) -> np.dtype:
    """The fields lie in the order in which they are declared."""
    fields: list[tuple[str, str, tuple[int, ...]]] = []
    for name, annotation in record.__annotations__.items():
        _, kind, *shape = (int, "i8") if annotation is int else get_args(annotation)
        fields.append((name, kind, tuple(shape)))
    return np.dtype(fields, align=True)


def viewer_of(record: type[Record]) -> Callable[[Address], Record]:
    return viewer(layout_of(record))
