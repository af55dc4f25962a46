"""`input_config` and `output_config`, which are checked when a pipeline is built or, if not known by then, run."""

import re
from collections.abc import Mapping
from typing import Any

from google.protobuf import json_format
from tfx.proto import example_gen_pb2

from tfx_tabular.errors import PlanError, quote

_THIRDS = [{"name": "train", "hash_buckets": 2}, {"name": "eval", "hash_buckets": 1}]


def read_config(given: Any, message: Any) -> Any:
    """Fill a message from JSON, from a dict or from another message."""
    try:
        if isinstance(given, str):
            return json_format.Parse(given, message)
        if isinstance(given, Mapping):
            return json_format.ParseDict(given, message)
    except json_format.ParseError as error:
        raise PlanError(f"{quote(given)} is not a valid {message.DESCRIPTOR.name} message: {error}") from None
    message.CopyFrom(given)
    return message


def split_config(input_config: Any, output_config: Any) -> example_gen_pb2.SplitConfig:
    """How to split by hash. It has no splits where each input becomes a split."""
    given = read_config(input_config, example_gen_pb2.Input()).splits
    if not given:
        raise PlanError("input_config has no splits.")
    if output_config is None:
        config = example_gen_pb2.SplitConfig(splits=_THIRDS if len(given) == 1 else None)
    else:
        config = read_config(output_config, example_gen_pb2.Output()).split_config
    if config.splits and len(given) > 1:
        raise PlanError("Several input splits cannot be split again by hash. Leave out output_config.")
    if any(split.hash_buckets < 1 for split in config.splits):
        raise PlanError("Each split of output_config needs at least one hash bucket.")
    names = [split.name for split in config.splits or given]
    for name in names:
        if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_-]*", name) or names.count(name) > 1:
            raise PlanError(f"Split names must differ, and hold only letters, digits, - and _; found {quote(name)}.")
    return config
