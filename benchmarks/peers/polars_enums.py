import sys

import polars as pl

source, out = sys.argv[1:3]
numeric, text = (names.split(",") for names in sys.argv[3:])
frame = pl.read_csv(source, columns=numeric + text, schema_overrides=dict.fromkeys(text, pl.String))
counts = pl.collect_all(
    [frame.lazy().group_by(name).len().drop_nulls().sort("len", name, descending=True) for name in text]
)
ids = [
    pl.col(name).cast(pl.Enum(counted[name])).to_physical().cast(pl.Int64).fill_null(len(counted))
    for name, counted in zip(text, counts, strict=True)
]
filled = pl.col(numeric).fill_null(0)
scaled = ((filled - filled.min()) / (filled.max() - filled.min())).cast(pl.Float32)
frame.select(scaled, *ids).write_parquet(out, compression="snappy", statistics=False)
