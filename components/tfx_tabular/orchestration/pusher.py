"""Stock Pusher, made to show a version only once it is whole."""

import os

from google.protobuf import json_format
from tfx import types
from tfx.components import Pusher
from tfx.components.pusher import executor
from tfx.dsl.components.base import executor_spec
from tfx.proto.pusher_pb2 import PushDestination

from tfx_tabular.artifacts.execution import Artifacts, Properties
from tfx_tabular.tables import files


class Executor(executor.Executor):
    """The stock one writes in place, so a full disk or a kill can leave a newest version that does not load."""

    def Do(self, input_dict: Artifacts, output_dict: Artifacts, exec_properties: Properties) -> None:
        destination = json_format.Parse(exec_properties["push_destination"], PushDestination())
        serving = destination.filesystem.base_directory
        if files.is_remote(serving):
            # An object appears only once it is whole, and saved_model.pb comes last.
            super().Do(input_dict, output_dict, exec_properties)
            return
        with files.scratch_beside(f"{serving}/push", serving) as scratch:
            destination.filesystem.base_directory = scratch
            staged = {**exec_properties, "push_destination": json_format.MessageToJson(destination)}
            super().Do(input_dict, output_dict, staged)
            for version in files.children(scratch):
                os.rename(f"{scratch}/{version}", f"{serving}/{version}")
                self._MarkPushed(output_dict["pushed_model"][0], f"{serving}/{version}", version)


def whole_pusher(model: types.BaseChannel, blessing: types.BaseChannel, serving: str) -> Pusher:
    pusher = Pusher(model, blessing, push_destination=PushDestination(filesystem={"base_directory": serving}))
    pusher.executor_spec = executor_spec.ExecutorClassSpec(Executor)
    return pusher
