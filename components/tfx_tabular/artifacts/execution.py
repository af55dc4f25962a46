"""Bases for drivers and executors."""

import functools
import hashlib
from pathlib import Path
from typing import Any

from tfx.dsl.components.base import base_beam_executor, base_driver, base_executor
from tfx.orchestration.portable import base_driver as portable_driver
from tfx.proto.orchestration import driver_output_pb2
from tfx.types import Artifact, artifact_utils

from tfx_tabular.engines import Engine, engine_for

Artifacts = dict[str, list[Artifact]]
Properties = dict[str, Any]


def single_artifacts(inputs: Artifacts, outputs: Artifacts) -> dict[str, Artifact]:
    """The one artifact of each channel that has any. Examples may be several, and are left out."""
    channels = {**inputs, **outputs}.items()
    return {key: artifact_utils.get_single_instance(it) for key, it in channels if it and not key.endswith("examples")}


@functools.cache
def package_digest() -> str:
    """Changes with any of this package's code, which TFX's cache keys do not cover."""
    state = hashlib.sha256()
    for path in sorted(Path(__file__).parent.parent.rglob("*.py")):
        state.update(path.read_bytes())
    return state.hexdigest()


class ContentDriver(base_driver.BaseDriver, portable_driver.BaseDriver):
    """Adds properties to an execution at run time, before the cache is asked, so that they count towards its key.

    LocalDagRunner calls `run`, and InteractiveContext `resolve_exec_properties`. Kubeflow runs no driver, so an
    executor must not depend on these properties being there.
    """

    def __init__(self, metadata_handle: Any) -> None:
        base_driver.BaseDriver.__init__(self, metadata_handle)
        portable_driver.BaseDriver.__init__(self, metadata_handle)

    def content(self, properties: Properties) -> dict[str, str]:
        return {}

    def _added(self, properties: Properties) -> dict[str, str]:
        return {"package_digest": package_digest(), **self.content(properties)}

    def resolve_exec_properties(
        self, exec_properties: Properties, pipeline_info: Any, component_info: Any
    ) -> Properties:
        return {**exec_properties, **self._added(exec_properties)}

    def run(self, execution_info: Any) -> Any:
        output = driver_output_pb2.DriverOutput()
        for key, value in self._added(execution_info.exec_properties).items():
            output.exec_properties[key].string_value = value
        return output


class TabularExecutor(base_beam_executor.BaseBeamExecutor):
    """Works on the Beam runner that `beam_pipeline_args` names, and on local threads if they name none."""

    def __init__(self, context: Any = None) -> None:
        # BaseBeamExecutor would build an sdist of TFX for every step. Workers take their packages from their image.
        base_executor.BaseExecutor.__init__(self, context)
        self.beam_args: list[str] = list(getattr(context, "beam_pipeline_args", None) or [])

    @functools.cached_property
    def engine(self) -> Engine:
        return engine_for(self.beam_args)
