"""The two histograms of TFDV. A bucket holds its upper edge, and the first also its lower one."""

import numpy as np
from tensorflow_metadata.proto.v0.statistics_pb2 import Histogram

from tfx_tabular.stats.quantiles import Ranked
from tfx_tabular.tables.arrays import Array


def _buckets(edges: Array, counts: Array) -> list[dict[str, float]]:
    rows = zip(edges[:-1].tolist(), edges[1:].tolist(), counts.tolist(), strict=True)
    return [{"low_value": low, "high_value": high, "sample_count": count} for low, high, count in rows]


def equal_shares(ranked: Ranked, buckets: int) -> Histogram:
    """Edges at evenly spaced ranks. Buckets that end at the same value share its count evenly."""
    size = int(ranked.counts[0])
    if not size:
        return Histogram(type=Histogram.QUANTILES)
    edges = ranked.at_rank(np.minimum(np.arange(buckets + 1) * size // buckets, size - 1))
    ends, place, sharing = np.unique(edges[1:], return_inverse=True, return_counts=True)
    counts = np.diff(ranked.count_up_to(ends), prepend=0) / sharing
    return Histogram(type=Histogram.QUANTILES, buckets=_buckets(edges, counts[place]))


def equal_widths(ranked: Ranked, buckets: int) -> Histogram:
    """Equal steps over the finite values, and a bucket for each infinity that occurs."""
    histogram = Histogram(type=Histogram.STANDARD)
    finite = ranked.values[np.isfinite(ranked.values)]
    below, up_to_finite = ranked.count_up_to(np.array([-np.inf, np.finfo(np.float64).max]))
    if below:
        histogram.buckets.add(low_value=-np.inf, high_value=-np.inf, sample_count=below)
    if len(finite):
        edges = np.linspace(finite[0], finite[-1], buckets + 1 if finite[0] < finite[-1] else 2)
        for bucket in _buckets(edges, np.diff(ranked.count_up_to(edges[1:]), prepend=below)):
            histogram.buckets.add(**bucket)
    if above := ranked.counts[0] - up_to_finite:
        histogram.buckets.add(low_value=np.inf, high_value=np.inf, sample_count=above)
    return histogram
