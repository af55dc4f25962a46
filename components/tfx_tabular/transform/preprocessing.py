"""What TabularTransform asks of either form of preprocessing: a `preprocessing_fn` or a plan."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from tfx_tabular.engines.base import Engine
from tfx_tabular.tables.column import Column
from tfx_tabular.tables.dataset import Dataset
from tfx_tabular.tables.examples import Examples
from tfx_tabular.tables.reading import Reading


class Split(NamedTuple):
    """One split of one Examples artifact."""

    name: str
    dataset: Dataset


@dataclass(frozen=True)
class FitRequest:
    engine: Engine
    analyzed: Sequence[Split]
    schema: Any
    """The Schema message of the raw examples."""
    reading: Reading | None
    """That of the latest span."""
    fractional: frozenset[str]
    """The columns that are floats in any span. A span that had only whole numbers there stores integers."""
    graph: str
    """The folder of the TransformGraph."""
    cache_in: str | None = None
    cache_out: str | None = None

    @property
    def dataset(self) -> Dataset:
        """All analyzed parts. They open the dataset that is transformed later, so shard keys agree."""
        return Dataset(tuple(part for split in self.analyzed for part in split.dataset.parts))


class Applied(NamedTuple):
    """One shard before and after. Values are int64, float32 or bytes, as `example_column` makes them."""

    raw: Mapping[str, Column]
    features: Mapping[str, Column]


class Fitted(Protocol):
    """It is pickled for Beam workers."""

    def require(self, dataset: Dataset) -> None:
        """Refuse files that lack a column."""

    def apply(self, loaded: Examples, split: str, analyzed: bool) -> Applied: ...

    def feature_of(self, label: str) -> str:
        """The output that holds this raw column as the label."""

    def classes_of(self, feature: str) -> Sequence[str]:
        """The tokens of an output's ids or one-hot, where they are known."""


class Preprocessing(Protocol):
    def fit(self, request: FitRequest) -> Fitted:
        """Write `transform_fn/`, `transformed_metadata/` and `metadata/` into the graph folder."""
