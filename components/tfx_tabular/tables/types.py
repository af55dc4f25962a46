"""Column types."""

import dataclasses
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

TEXT, INTEGER, NUMBER, BOOLEAN, DATE = "text", "integer", "number", "boolean", "date"
# Structs, maps and lists of lists, which no step reads.
NESTED = "nested"

# What a reader may be asked for besides TEXT, NUMBER and DATE. Both give text where the type is in doubt.
CATEGORY, ANYTHING = "category", "anything"

STRING = pa.large_string()
TIMESTAMP = pa.timestamp("us")
IN_MEMORY = {TEXT: STRING, INTEGER: pa.int64(), NUMBER: pa.float64(), BOOLEAN: pa.int64(), DATE: TIMESTAMP}
_WRITTEN = {**IN_MEMORY, TEXT: pa.string(), BOOLEAN: pa.bool_()}


@dataclass(frozen=True)
class ColumnType:
    """What a column holds, and how its training values were spelled."""

    kind: str
    is_list: bool = False
    stored: str | None = None
    """The Arrow type of the values in a typed format, such as `float` or `date32[day]`."""
    decimal: str | None = None
    date_order: str | None = None
    currency: str | None = None
    no_yes: tuple[str, ...] = ()
    """For text that holds only no and yes: the two spellings that stand for all the others."""

    @property
    def float32(self) -> bool:
        return self.stored in ("float", "halffloat")

    @property
    def written(self) -> pa.DataType:
        """The type of the values when the column is passed through."""
        if self.stored is None:
            return _WRITTEN[self.kind]
        zoned = re.fullmatch(r"timestamp\[(\w+), tz=(.+)\]", self.stored)
        return pa.timestamp(*zoned.groups()) if zoned else pa.type_for_alias(self.stored)

    def to_dict(self) -> dict[str, Any]:
        return {key: value for key, value in dataclasses.asdict(self).items() if value}

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> "ColumnType":
        return cls(**{**fields, "no_yes": tuple(fields.get("no_yes", ()))})


def is_list(arrow: pa.DataType) -> bool:
    return pa.types.is_list(arrow) or pa.types.is_large_list(arrow) or pa.types.is_fixed_size_list(arrow)


def kind_of(arrow: pa.DataType) -> str:
    if pa.types.is_boolean(arrow):
        return BOOLEAN
    if pa.types.is_integer(arrow):
        return INTEGER
    if pa.types.is_floating(arrow) or pa.types.is_decimal(arrow) or pa.types.is_duration(arrow):
        return NUMBER
    if pa.types.is_timestamp(arrow) or pa.types.is_date(arrow):
        return DATE
    return NESTED if pa.types.is_nested(arrow) or isinstance(arrow, pa.BaseExtensionType) else TEXT


def describe(kind: str) -> str:
    words = {TEXT: "text", INTEGER: "whole numbers", NUMBER: "numbers", BOOLEAN: "booleans", DATE: "dates"}
    return words.get(kind, "nested values")
