"""Where ML Metadata is kept."""

from ml_metadata.proto import metadata_store_pb2

from tfx_tabular.orchestration.folder import RunFolder


def connection(folder: RunFolder, url: str | None = None) -> metadata_store_pb2.ConnectionConfig:
    config = metadata_store_pb2.ConnectionConfig()
    config.sqlite.filename_uri = folder / "metadata.sqlite"
    config.sqlite.connection_mode = metadata_store_pb2.SqliteMetadataSourceConfig.READWRITE_OPENCREATE
    return config
