"""The release gate: stock Evaluator, set up so that it blesses only a useful model that is no worse than the last."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import tensorflow_model_analysis as tfma
from tfx import types
from tfx.components import Evaluator
from tfx.dsl.components.common.resolver import Resolver
from tfx.dsl.input_resolution.strategies.latest_blessed_model_strategy import LatestBlessedModelStrategy
from tfx.types.standard_artifacts import Model, ModelBlessing

from tfx_tabular.errors import PlanError, nearest, quote
from tfx_tabular.orchestration.baseline import LastBlessedOtherModelStrategy
from tfx_tabular.orchestration.eval_copy import EvalCopy
from tfx_tabular.tables import files
from tfx_tabular.trainer.evaluation import extractors, metric
from tfx_tabular.trainer.evaluation.metric import ROWS, SKILL, UNSCORED

_HIGHER_IS_BETTER = {
    "accuracy": True,
    "auc": True,
    "log_loss": False,
    "rmse": False,
    "mae": False,
    "r2": True,
    SKILL: True,
}
# Above what rounding alone can give a model that has learned nothing.
_LEAST_SKILL = 1e-4
TOLERANCE = 0.002


class Gate(NamedTuple):
    """Three components for a pipeline. `evaluator.outputs` holds `blessing` and `evaluation`."""

    eval_copy: EvalCopy
    resolver: Resolver
    evaluator: Evaluator


def release_gate(
    examples: types.BaseChannel,
    model: types.BaseChannel,
    *,
    slices: Sequence[str] = (),
    thresholds: Mapping[str, float] | None = None,
    tolerance: float = TOLERANCE,
    stock_resolver: bool = False,
    baseline: bool = True,
) -> Gate:
    """The model brings its own label and task, so neither is needed here.

    Args:
        examples: The raw examples, with an eval split.
        model: A model that `tfx_tabular.trainer.run.run_fn` exported.
        slices: Raw columns for each of whose values metrics are reported.
        thresholds: For some metrics, the worst overall value to accept, as in {"auc": 0.9, "log_loss": 0.4}.
        tolerance: How far the skill may fall below that of the last blessed model.
        stock_resolver: Use LatestBlessedModelStrategy, since Kubeflow compiles no other.
        baseline: Whether to compare with the last blessed model. If not, leave `resolver` out of the pipeline.
    """
    slices = list(dict.fromkeys(slices))
    config = eval_config(slices, thresholds or {}, tolerance)
    earlier = {"model": types.Channel(type=Model), "model_blessing": types.Channel(type=ModelBlessing)}
    if stock_resolver:
        resolver = Resolver(LatestBlessedModelStrategy, **earlier)
    else:
        resolver = Resolver(LastBlessedOtherModelStrategy, candidate=model, **earlier)
    resolver = resolver.with_id("LastBlessedModel")
    copy = EvalCopy(examples, slices, resolver.outputs["model_blessing"] if baseline and not stock_resolver else None)
    evaluator = Evaluator(
        examples=copy.outputs["eval_examples"],
        model=model,
        baseline_model=resolver.outputs["model"] if baseline else None,
        eval_config=config,
        module_path=extractors.__name__,
    )
    return Gate(copy, resolver, evaluator)


def eval_config(slices: Sequence[str], thresholds: Mapping[str, float], tolerance: float) -> tfma.EvalConfig:
    limits = {SKILL: tfma.MetricThreshold(value_threshold={"lower_bound": {"value": _LEAST_SKILL}})}
    for name, worst in thresholds.items():
        if name not in _HIGHER_IS_BETTER:
            raise PlanError(f"There is no metric {quote(name)} for a threshold. {nearest(name, _HIGHER_IS_BETTER)}")
        if not isinstance(worst, int | float) or math.isnan(worst):
            raise PlanError(f"The threshold for {name} must be a number; found {quote(worst)}.")
        bound = "lower_bound" if _HIGHER_IS_BETTER[name] else "upper_bound"
        limits[name] = tfma.MetricThreshold(value_threshold={bound: {"value": worst}})
    if not tolerance >= 0:
        raise PlanError(f"The tolerance must be 0 or more; found {quote(tolerance)}.")
    limits[SKILL].change_threshold.direction = tfma.MetricDirection.HIGHER_IS_BETTER
    limits[SKILL].change_threshold.absolute.value = -tolerance
    overall = {name: {"thresholds": [{"slicing_specs": [{}], "threshold": limit}]} for name, limit in limits.items()}
    metrics = tfma.MetricConfig(class_name=metric.TabularMetrics.__name__, module=metric.__name__)
    return tfma.EvalConfig(
        model_specs=[tfma.ModelSpec(model_type=tfma.TF_GENERIC)],
        slicing_specs=[tfma.SlicingSpec(), *(tfma.SlicingSpec(feature_keys=[name]) for name in slices)],
        metrics_specs=[tfma.MetricsSpec(metrics=[metrics], per_slice_thresholds=overall)],
    )


def read_gate(evaluation_uri: str, blessing_uri: str) -> dict[str, Any]:
    """Evaluator's verdict, as data that fits JSON.

    Returns:
        blessed: Whether the model passed.
        reasons: A sentence for each threshold that it missed.
        notes: A sentence, if the last blessed model could not be compared.
        rows, metrics: Those of the whole eval split.
        baseline_model: The last blessed model's metrics on the same rows, or None.
        slices: For each, its `column`, `value`, `rows`, `metrics` and `baseline_model`.
    """
    found = [_slice(record) for record in tfma.load_metrics(evaluation_uri)]
    overall = next(scores for key, scores in found if key is None)
    slices = sorted((it for it in found if it[0]), key=lambda it: (it[0][0], isinstance(it[0][1], str), it[0][1]))
    failures = tfma.load_validation_result(evaluation_uri).metric_validations_per_slice
    incomparable = "The last blessed model was not compared: it predicts another label, or cannot read these rows."
    return {
        "blessed": files.exists(f"{blessing_uri}/BLESSED"),
        "reasons": sorted({_reason(failure, overall) for one in failures for failure in one.failures}),
        "notes": [incomparable] if UNSCORED in overall["baseline"] else [],
        **_plain(overall),
        "slices": [{"column": column, "value": value, **_plain(scores)} for (column, value), scores in slices],
    }


def _slice(record: Any) -> tuple[Any, dict[str, dict[str, float]]]:
    scores: dict[str, dict[str, float]] = {"candidate": {}, "baseline": {}}
    for entry in record.metric_keys_and_values:
        if not entry.key.is_diff and not math.isnan(entry.value.double_value.value):
            scores[entry.key.model_name or "candidate"][entry.key.name] = entry.value.double_value.value
    for key in record.slice_key.single_slice_keys:
        value = getattr(key, key.WhichOneof("kind"))
        if isinstance(value, float):
            value = float(f"{value:.7g}")
        return (key.column, value.decode() if isinstance(value, bytes) else value), scores
    return None, scores


def _plain(scores: Mapping[str, Mapping[str, float]]) -> dict[str, Any]:
    own, baseline = ({name: it[name] for name in _HIGHER_IS_BETTER if name in it} for it in scores.values())
    compared = ROWS in scores["baseline"]
    return {"rows": int(scores["candidate"][ROWS]), "metrics": own, "baseline_model": baseline if compared else None}


def _reason(failure: Any, overall: Mapping[str, Mapping[str, float]]) -> str:
    name, own = failure.metric_key.name, overall["candidate"]
    loss = "log_loss" if "log_loss" in own else "rmse"
    if name not in own:
        return f"There is a threshold for {name}, but this label and eval split give no such metric."
    if failure.metric_key.is_diff:
        last = overall["baseline"]
        return (
            f"The model is worse than the last blessed model: its {loss} is {own[loss]:.4g}, against {last[loss]:.4g}."
        )
    if name == SKILL and own[SKILL] < _LEAST_SKILL:
        guess = "class shares" if loss == "log_loss" else "mean"
        return f"The model is no better than always predicting the training {guess}: its skill is {own[SKILL]:.4g}."
    bounds = failure.metric_threshold.value_threshold
    side, bound = ("below", bounds.lower_bound) if _HIGHER_IS_BETTER[name] else ("above", bounds.upper_bound)
    return f"The model's {name} is {own[name]:.6g}, {side} the threshold of {bound.value:g}."
