"""Run a pipeline, or some of its steps, under LocalDagRunner."""

import datetime
import sys
import time
from collections.abc import Callable, Collection
from typing import Any
from unittest import mock

from ml_metadata.proto import Execution
from tfx.dsl.compiler import compiler, constants
from tfx.orchestration import metadata
from tfx.orchestration.local.local_dag_runner import LocalDagRunner
from tfx.orchestration.pipeline import Pipeline
from tfx.orchestration.portable import launcher, outputs_utils, runtime_parameter_utils

from tfx_tabular.errors import TabularError
from tfx_tabular.orchestration.metadata import open_store


class Watcher:
    """Told of each step as it starts and ends."""

    def started(self, step: str) -> None:
        pass

    def ended(self, step: str, seconds: float, cached: bool) -> None:
        pass


class _Unwatched:
    """TFX opens a port, for executors in other containers, whenever its operator is truthy. None runs here."""

    def __init__(self, run_executor: Callable[[Any], Any]) -> None:
        self._run_executor, self.ran = run_executor, False

    def __bool__(self) -> bool:
        return False

    def run_executor(self, execution: Any) -> Any:
        self.ran = True
        # A second try gets the folders of the first, which may have been killed while it wrote to them.
        outputs_utils.remove_output_dirs(execution.output_dict)
        outputs_utils.make_output_dirs(execution.output_dict)
        return self._run_executor(execution)


class _Metadata(metadata.Metadata):
    """TFX's handle, with the client that suits the database."""

    def __enter__(self) -> "_Metadata":
        self._store = open_store(self._connection_config)
        self._users += 1
        return self


def run_steps(
    pipeline: Pipeline, watcher: Watcher | None = None, only: Collection[str] | None = None, run_id: str | None = None
) -> str:
    """Gives the id of the run. Steps that share one find each other's outputs, even from separate processes."""
    run_id = run_id or datetime.datetime.now(datetime.UTC).isoformat()
    told = watcher or Watcher()

    class Launcher(launcher.Launcher):
        _executor_operator: Any

        def __init__(self, mlmd_connection: metadata.Metadata, **others: Any) -> None:
            super().__init__(mlmd_connection=_Metadata(mlmd_connection.connection_config), **others)

        def launch(self) -> Any:
            if self._executor_operator is None:
                return self._checked(super().launch())
            name, start = self._pipeline_node.node_info.id, time.monotonic()
            self._executor_operator = operator = _Unwatched(self._executor_operator.run_executor)
            told.started(name)
            result = self._checked(super().launch())
            told.ended(name, time.monotonic() - start, not operator.ran)
            return result

        def _checked(self, result: Any) -> Any:
            """When a step's inputs are not there, TFX records a failure and goes on."""
            with self._mlmd_connection as handle:
                executions = handle.store.get_executions_by_id([result.execution_id] if result.execution_id else [])
            if any(execution.last_known_state == Execution.FAILED for execution in executions):
                name = self._pipeline_node.node_info.id
                raise TabularError(f"{name} has no inputs in the run {run_id}.", "Run the steps before it first.")
            return result

    compiled = compiler.Compiler().compile(pipeline)
    runtime_parameter_utils.substitute_runtime_parameter(compiled, {constants.PIPELINE_RUN_ID_PARAMETER_NAME: run_id})
    for node in compiled.nodes:
        if only is not None and node.pipeline_node.node_info.id not in only:
            node.pipeline_node.execution_options.skip.SetInParent()
    # LocalDagRunner takes no launcher of our own.
    # Its stock executors also parse the command line as flags of their own, and fail on a caller's -v.
    with mock.patch.object(launcher, "Launcher", Launcher), mock.patch.object(sys, "argv", sys.argv[:1]):
        LocalDagRunner().run_with_ir(compiled)
    return run_id
