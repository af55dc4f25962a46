"""Write stored examples again as tf.Example."""

import pyarrow as pa

from tfx_tabular.tables.column import Column
from tfx_tabular.tables.examples import TF_EXAMPLE, Examples, example_column, write_examples


def copy_shard(folder: str, source: int, shard: Examples) -> list[str]:
    """Returns the shard's columns. `source` tells apart the artifacts that are copied into one folder."""
    typed = {name: array for name, array in shard.columns.items() if not pa.types.is_null(array.type)}
    columns = {name: example_column(Column.of(array)) for name, array in typed.items()}
    write_examples(folder, source << 64 | shard.key, TF_EXAMPLE, columns, shard.rows)
    return list(shard.columns)
