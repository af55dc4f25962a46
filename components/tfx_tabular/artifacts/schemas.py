"""Schemas in text format."""

from google.protobuf import text_format
from tensorflow_metadata.proto.v0 import schema_pb2

from tfx_tabular.errors import DataError, PlanError
from tfx_tabular.tables import files


def read_schema(path: str) -> schema_pb2.Schema:
    """From a file, or from the folder of a Schema artifact or of tf.Transform's metadata."""
    if files.is_folder(path):
        found = [it for it in files.expand([path]) if not it.endswith("/asset_map")]
        if len(found) != 1:
            raise DataError(f"{path} must hold one schema file; found {len(found)}.")
        path = found[0]
    try:
        return text_format.Parse(files.read(path).decode("utf-8-sig"), schema_pb2.Schema())
    except (text_format.ParseError, UnicodeDecodeError) as error:
        raise PlanError(f"{path} is not a schema in text format: {error}") from None
