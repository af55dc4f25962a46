"""TFX components for tabular data. Every name is loaded on first use, so that none pays for another's imports."""

import importlib
from typing import TYPE_CHECKING, Any

from tfx_tabular.errors import DataError, PlanError, TabularError
from tfx_tabular.version import __version__

if TYPE_CHECKING:
    from tfx_tabular import beam as beam
    from tfx_tabular.audit.artifact import AuditFindings as AuditFindings
    from tfx_tabular.audit.component import TabularAudit as TabularAudit
    from tfx_tabular.example_gen.component import TabularExampleGen as TabularExampleGen
    from tfx_tabular.orchestration.job import Job
    from tfx_tabular.plan.fitted import FittedPlan
    from tfx_tabular.plan.plan import Plan
    from tfx_tabular.plan.suggestion import suggest
    from tfx_tabular.sklearn import PlanTransformer as PlanTransformer
    from tfx_tabular.statistics_gen.component import TabularStatisticsGen as TabularStatisticsGen
    from tfx_tabular.transform.component import TabularTransform as TabularTransform

# Each name's module, and the extra that it needs.
_LAZY = {
    "Plan": ("plan.plan", None),
    "FittedPlan": ("plan.fitted", None),
    "suggest": ("plan.suggestion", None),
    "PlanTransformer": ("sklearn", None),
    "beam": ("beam", "beam"),
    "TabularExampleGen": ("example_gen.component", "tfx"),
    "TabularStatisticsGen": ("statistics_gen.component", "tfx"),
    "TabularTransform": ("transform.component", "tfx"),
    "TabularAudit": ("audit.component", "tfx"),
    "AuditFindings": ("audit.artifact", "tfx"),
    "Job": ("orchestration.job", None),
}
# The names that need no extra.
__all__ = ["DataError", "FittedPlan", "Job", "Plan", "PlanError", "TabularError", "__version__", "suggest"]


def __dir__() -> list[str]:
    return sorted({*__all__, *_LAZY})


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'tfx_tabular' has no attribute {name!r}")
    from tfx_tabular.extras import require

    path, extra = _LAZY[name]
    if extra:
        require(extra)
    module = importlib.import_module(f"tfx_tabular.{path}")
    return module if name == path else getattr(module, name)
