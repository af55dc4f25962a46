"""Where ML Metadata is kept: in the run folder's SQLite file, or in a PostgreSQL database that folders may share."""

import hashlib
import os
import uuid

from ml_metadata import metadata_store
from ml_metadata.proto import metadata_store_pb2

from tfx_tabular import stored
from tfx_tabular.errors import TabularError
from tfx_tabular.orchestration import postgres
from tfx_tabular.orchestration.database import VARIABLE, Database
from tfx_tabular.orchestration.folder import RunFolder
from tfx_tabular.tables import files

# It lies among the artifacts, so that a folder that has lost them starts a new history.
_CLAIM = "artifacts/metadata.json"


def connection(folder: RunFolder, url: str | None = None) -> metadata_store_pb2.ConnectionConfig:
    """Without `url`, TFX_TABULAR_METADATA gives it. Open the result with `open_store`."""
    database = Database.chosen(url)
    _check_same_store(folder, database)
    if database:
        return postgres.connect(database)
    config = metadata_store_pb2.ConnectionConfig()
    config.sqlite.filename_uri = folder / "metadata.sqlite"
    config.sqlite.connection_mode = metadata_store_pb2.SqliteMetadataSourceConfig.READWRITE_OPENCREATE
    return config


def open_store(config: metadata_store_pb2.ConnectionConfig) -> metadata_store.MetadataStore:
    return (postgres.Store if config.HasField("postgresql") else metadata_store.MetadataStore)(config)


def claim(folder: RunFolder, url: str | None = None) -> None:
    """Before a run, tie the folder to its database."""
    if (database := Database.chosen(url)) and not _claim(folder):
        files.write(folder / _CLAIM, stored.dump({"database": database.place, "id": uuid.uuid4().hex}).encode())


def pipeline_name(folder: RunFolder, name: str) -> str:
    """What ML Metadata calls the pipeline. TFX looks for cached steps and baselines under this name alone.

    In a shared database it differs for each folder: by the id from another machine's, and by the path from a copy's.
    """
    if not (claimed := _claim(folder)):
        return name
    identity = os.fsencode(claimed["id"] + os.path.realpath(folder.path))
    return f"{name}-{hashlib.sha256(identity).hexdigest()[:12]}"


def _claim(folder: RunFolder) -> dict[str, str]:
    path = folder / _CLAIM
    return stored.load(files.read(path), path) if files.exists(path) else {}


def _check_same_store(folder: RunFolder, database: Database | None) -> None:
    """Artifacts' folders are named by execution id, so a second store would write over those of the first."""
    if database and files.exists(folder / "metadata.sqlite"):
        raise TabularError(
            f"{folder.path} keeps its ML Metadata in SQLite, but PostgreSQL was asked for.",
            f"Leave out --metadata and unset {VARIABLE}, or choose another folder.",
        )
    place = _claim(folder).get("database")
    if place and place != (database and database.place):
        raise TabularError(
            f"{folder.path} keeps its ML Metadata in PostgreSQL, at {place}.",
            f"Give its URL with --metadata or {VARIABLE}. If the database has moved, correct {folder / _CLAIM}.",
        )
