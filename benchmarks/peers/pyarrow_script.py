import sys

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

source, out = sys.argv[1:3]
numeric, text = (names.split(",") for names in sys.argv[3:])
options = csv.ConvertOptions(
    include_columns=numeric + text, column_types=dict.fromkeys(text, pa.string()), strings_can_be_null=True
)
table, features = csv.read_csv(source, convert_options=options), {}
for name in numeric:
    values = table[name].fill_null(0).cast(pa.float64())
    low, high = pc.min_max(values).values()
    features[name] = pc.divide(pc.subtract(values, low), pc.subtract(high, low)).cast(pa.float32())
for name in text:
    counts = pc.value_counts(table[name].drop_null())
    tokens = counts.take(pc.sort_indices(counts, [("counts", "descending"), ("values", "descending")])).field("values")
    features[name] = pc.index_in(table[name], tokens).fill_null(len(tokens)).cast(pa.int64())
pq.write_table(pa.table(features), out, write_statistics=False)
