"""What an engine does."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, Protocol, TypeVar

import pyarrow as pa

from tfx_tabular.errors import CellError
from tfx_tabular.stats.base import Partial
from tfx_tabular.tables.dataset import Dataset, Needs, Rows, Survey, merge_evidence
from tfx_tabular.tables.evidence import Evidence
from tfx_tabular.tables.part import Part, Shard

Item = TypeVar("Item", covariant=True)
Loaded = TypeVar("Loaded")
Result = TypeVar("Result")
Key = TypeVar("Key", bound=Hashable)


class Feed(Protocol[Item]):
    """Some parts, and how to load a shard of them. `Rows` loads batches."""

    @property
    def parts(self) -> Sequence[Part]: ...

    def load(self, shard: Shard) -> Item: ...


class Engine(ABC):
    """On Beam, feeds and work are pickled and run elsewhere, perhaps twice. Rows never come back to the caller."""

    @abstractmethod
    def map(self, feed: Feed[Loaded], work: Callable[[Loaded], Result], doing: str = "Reading") -> Iterator[Result]:
        """The result of `work` on each shard, in row order. On Beam, results must be small and fit JSON."""

    @abstractmethod
    def reduce(
        self, feed: Feed[Loaded], work: Callable[[Loaded], Mapping[Key, Partial]], doing: str = "Reading"
    ) -> dict[Key, pa.Table]:
        """Merge and finish the partial statistics of all shards. Keys are text, or tuples of text and integers."""

    def keep(self, rows: Rows) -> Feed[Any]:
        """The same feed, for a caller that will read it more than once."""
        return rows

    def typed(
        self, dataset: Dataset, columns: Sequence[str] | None, needs: Needs, job: Callable[[Rows], Result]
    ) -> Result:
        """Run a job that reads all rows, with types that hold for whole columns.

        Types are first guessed from the first rows, so that most data is parsed only once. If a later value
        contradicts the guess, all rows are surveyed and the job starts again.
        """
        dataset.check_declared()
        if (guess := dataset.guess(columns, needs)) is not None:
            try:
                return job(Rows(dataset, guess, True, needs))
            except CellError:
                pass
        return job(Rows(dataset, dataset.decide(self.survey(dataset, columns), needs), False, needs))

    def survey(self, dataset: Dataset, columns: Sequence[str] | None) -> dict[str, Evidence]:
        named = dataset.parts[0].names if columns is None and all(part.names for part in dataset.parts) else columns
        found = self.map(Survey(dataset, named), _as_json, "Finding types")
        empty = {name: Evidence() for name in named or ()}
        return merge_evidence([empty, *({name: Evidence.from_dict(it) for name, it in one.items()} for one in found)])


def _as_json(found: Mapping[str, Evidence]) -> dict[str, Any]:
    return {name: evidence.to_dict() for name, evidence in found.items()}
