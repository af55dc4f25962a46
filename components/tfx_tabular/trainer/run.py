"""The entry point for the stock Trainer: `Trainer(run_fn="tfx_tabular.trainer.run.run_fn", ...)`."""

from typing import Any

from tfx_tabular import stored
from tfx_tabular.errors import PlanError
from tfx_tabular.tables import files
from tfx_tabular.trainer.export import export
from tfx_tabular.trainer.settings import Settings
from tfx_tabular.trainer.train import train


def run_fn(fn_args: Any) -> None:
    """Train on the transformed examples, export a model that takes raw rows, and write metrics.json."""
    graph_folder = fn_args.transform_graph_path
    if not graph_folder:
        raise PlanError("The Trainer has no transform graph.", "Pass Transform's output as transform_graph.")
    settings = Settings.parse(fn_args.custom_config, fn_args.train_steps)
    trained = train(graph_folder, fn_args.train_files, fn_args.eval_files, settings)
    export(trained.model, trained.graph, fn_args.serving_model_dir)
    files.write(f"{fn_args.model_run_dir}/metrics.json", stored.dump(trained.report, indent=2).encode())
