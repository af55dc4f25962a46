"""The names of the pipeline's steps, in order, for an orchestrator that cannot import TFX to ask."""

PREPARE, CURATED, FINISH = "prepare", "CuratedSchema", "finish"
STEPS = (
    "TabularExampleGen",
    "TabularStatisticsGen",
    "SchemaGen",
    CURATED,
    "ExampleValidator",
    "TabularTransform",
    "Trainer",
    "LastBlessedModel",
    "EvalCopy",
    "Evaluator",
    "TabularAudit",
    "Pusher",
)
