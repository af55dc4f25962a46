"""Stock Pusher, made to show a version only once it is whole, and always as the newest."""

import os
import re
import time

from google.protobuf import json_format
from tfx import types
from tfx.components import Pusher
from tfx.components.pusher import executor
from tfx.dsl.components.base import executor_spec
from tfx.proto.pusher_pb2 import PushDestination
from tfx.utils import io_utils

from tfx_tabular.artifacts.execution import Artifacts, Properties
from tfx_tabular.tables import files


class Executor(executor.Executor):
    """The stock one writes in place, so a full disk or a kill can leave a newest version that does not load."""

    def Do(self, input_dict: Artifacts, output_dict: Artifacts, exec_properties: Properties) -> None:
        pushed = output_dict["pushed_model"][0]
        if not self.CheckBlessing(input_dict):
            self._MarkNotPushed(pushed)
            return
        serving = json_format.Parse(exec_properties["push_destination"], PushDestination()).filesystem.base_directory
        model, version = self.GetModelPath(input_dict), _next_version(serving)
        target = f"{serving}/{version}"
        if files.is_remote(serving):
            _copy(model, pushed.uri, target)
        else:
            with files.scratch_beside(target, serving) as scratch:
                _copy(model, scratch, pushed.uri)
                os.rename(scratch, target)
        self._MarkPushed(pushed, target, version)


def _next_version(serving: str) -> str:
    """The time in seconds, as in stock TFX, unless the last push was in the same second or by a clock that is ahead."""
    newest = max(map(int, filter(str.isdecimal, files.children(serving))), default=0)
    return str(max(int(time.time()), newest + 1))


def _copy(model: str, *targets: str) -> None:
    """An object store has no rename, but a server there waits for saved_model.pb, so that comes last."""
    graph = f"{model}/saved_model.pb"
    for target in targets:
        io_utils.copy_dir(model, target, deny_regex_patterns=[f"{re.escape(graph)}$"])
        io_utils.copy_file(graph, f"{target}/saved_model.pb")


def whole_pusher(model: types.BaseChannel, blessing: types.BaseChannel, serving: str) -> Pusher:
    pusher = Pusher(model, blessing, push_destination=PushDestination(filesystem={"base_directory": serving}))
    pusher.executor_spec = executor_spec.ExecutorClassSpec(Executor)
    return pusher
