"""Keep each file's statistics under its content, so that a later fit reads only the files that are new."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from tfx_tabular import stored
from tfx_tabular.engines import Engine, LocalEngine
from tfx_tabular.engines.local import Total
from tfx_tabular.engines.spool import Spool
from tfx_tabular.errors import PlanError
from tfx_tabular.plan.fitting import ROWS, Fitting
from tfx_tabular.plan.labels import RowCount, RowCounts
from tfx_tabular.stats.base import Partial, Statistic
from tfx_tabular.tables import files
from tfx_tabular.tables.arrays import table_from_bytes, table_to_bytes
from tfx_tabular.tables.column import Batch, Column
from tfx_tabular.tables.dataset import Dataset, Rows, merge_evidence
from tfx_tabular.tables.evidence import Evidence
from tfx_tabular.tables.partitions import partition_of
from tfx_tabular.version import __version__


@dataclass(frozen=True)
class _Untrimmed(Statistic):
    """A statistic left unfinished, so that it can still be merged with those of other files."""

    inner: Statistic

    @property
    def grows(self) -> bool:  # type: ignore[override]
        return self.inner.grows

    def of(self, *columns: Column) -> pa.Table:
        return self.inner.of(*columns)

    def merge(self, partials: Sequence[pa.Table]) -> pa.Table:
        return self.inner.merge(partials)


@dataclass(frozen=True)
class _ByFile:
    fitting: Fitting

    def __call__(self, batch: Batch) -> dict[tuple[int, str], Partial]:
        measured = self.fitting.measure(batch).items()
        return {(batch.key >> 32, key): Partial(_Untrimmed(it.statistic), it.table) for key, it in measured}


class StatisticsCache:
    """Entries are looked for in `folder` and then in `earlier` ones. All that a fit used end up in `folder`."""

    def __init__(self, dataset: Dataset, engine: Engine, folder: str, earlier: Sequence[str] = ()) -> None:
        if len(dataset.paths) < len(dataset.parts):
            raise PlanError("Statistics can be cached only for files, not for a table in memory.")
        self._dataset, self._engine, self._folders = dataset, engine, [folder, *earlier]
        digests = LocalEngine().each(files.digest, dataset.paths)
        self._contents = list(zip(digests, map(partition_of, dataset.paths), strict=True))

    def _name(self, index: int, subject: Any) -> str:
        about = [stored.FORMAT, __version__, self._contents[index], self._dataset.source.to_dict(), subject]
        return hashlib.sha256(json.dumps(about, sort_keys=True).encode()).hexdigest()[:40] + ".parquet"

    def _get(self, name: str) -> dict[str, bytes] | None:
        for folder in self._folders:
            if files.exists(f"{folder}/{name}"):
                content = files.read(f"{folder}/{name}")
                try:
                    table = pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True).read()
                except (pa.ArrowException, OSError):
                    continue
                if folder != self._folders[0]:
                    files.write(f"{self._folders[0]}/{name}", content)
                return dict(zip(table["key"].to_pylist(), table["content"].to_pylist(), strict=True))
        return None

    def _put(self, name: str, entries: Mapping[str, bytes]) -> None:
        sink, contents = pa.BufferOutputStream(), pa.array(entries.values(), pa.large_binary())
        table = pa.table({"key": pa.array(entries.keys(), pa.string()), "content": contents})
        pq.write_table(table, sink, use_dictionary=False, write_statistics=False, write_page_checksum=True)
        files.write(f"{self._folders[0]}/{name}", sink.getvalue())

    def evidence(self, columns: Sequence[str]) -> dict[str, Evidence]:
        found = []
        for index, part in enumerate(self._dataset.parts):
            name = self._name(index, ["types", sorted(columns)])
            if (entries := self._get(name)) is None:
                surveyed = self._engine.survey(replace(self._dataset, parts=(part,)), columns)
                entries = {column: json.dumps(it.to_dict()).encode() for column, it in surveyed.items()}
                self._put(name, entries)
            found.append({column: Evidence.from_dict(json.loads(entries[column])) for column in columns})
        return merge_evidence(found)

    def measure(self, fitting: Fitting, rows: Rows) -> dict[str, pa.Table]:
        """What `engine.reduce(rows, fitting.measure)` gives."""
        if (signature := fitting.signature) is None:
            return self._engine.reduce(rows, fitting.measure, "Fitting")
        statistics = {ROWS: RowCounts(), **{key: request.statistic for key, request in fitting.requests.items()}}
        spool, local = Spool(), LocalEngine()
        totals = {key: Total(statistic, spool) for key, statistic in statistics.items()}
        names = [self._name(index, signature) for index in range(len(rows.parts))]
        new = []
        for index, name in enumerate(names):
            entries = self._get(name)
            new += [index] if entries is None else []
            for key, content in (entries or {}).items():
                totals[key].add(table_from_bytes(content))
        for index, tables in self._measure_files(fitting, rows, new).items():
            count = RowCount.of(tables[ROWS]) if tables else RowCount()
            if fitting.skip_unlabeled or not count.unlabeled:
                self._put(names[index], {key: table_to_bytes(table) for key, table in tables.items()})
            tables[ROWS] = replace(count, key=index << 32 | count.key & 0xFFFFFFFF).to_table()
            for key, table in tables.items():
                totals[key].add(table)
        return {key: total.finish(local) for key, total in totals.items() if not total.is_empty}

    def _measure_files(self, fitting: Fitting, rows: Rows, indexes: list[int]) -> dict[int, dict[str, pa.Table]]:
        by_file: dict[int, dict[str, pa.Table]] = {index: {} for index in indexes}
        if indexes:
            chosen = replace(rows.dataset, parts=tuple(rows.parts[index] for index in indexes))
            measured = self._engine.reduce(replace(rows, dataset=chosen), _ByFile(fitting), "Fitting")
            for (at, key), table in measured.items():
                by_file[indexes[at]][key] = table
        return by_file
