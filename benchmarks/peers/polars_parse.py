import sys

import polars as pl

source, out = sys.argv[1:3]
numeric, text = (names.split(",") for names in sys.argv[3:])
frame = pl.read_csv(source, columns=numeric + text, schema_overrides=dict.fromkeys(text, pl.String))
frame.write_parquet(out, compression="snappy", statistics=False)
