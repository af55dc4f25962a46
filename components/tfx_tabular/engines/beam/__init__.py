"""The Beam engine."""

import importlib
import logging


def _matters(record: logging.LogRecord) -> bool:
    """Without its gcp extra, Beam warns on import that it cannot reach BigQuery, which nothing here uses."""
    return not str(record.msg).startswith("apitools not found")


logging.getLogger().addFilter(_matters)
try:
    importlib.import_module("apache_beam")
finally:
    logging.getLogger().removeFilter(_matters)
