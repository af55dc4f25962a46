"""Read the JSON documents that `stored` writes."""

from typing import Any

from tfx_tabular import stored
from tfx_tabular.tables import files


def read_document(path: str) -> dict[str, Any]:
    return stored.load(files.read(path), path)
