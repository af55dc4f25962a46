"""TFX components for tabular data. Every name is loaded on first use, so that none pays for another's imports."""

import importlib
from typing import TYPE_CHECKING, Any

from tfx_tabular.errors import DataError, PlanError, TabularError
from tfx_tabular.version import __version__

if TYPE_CHECKING:
    from tfx_tabular.example_gen.component import TabularExampleGen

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
__all__ = ["DataError", "PlanError", "TabularError", "TabularExampleGen", "__version__"]


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'tfx_tabular' has no attribute {name!r}")
    from tfx_tabular.extras import require

    path, extra = _LAZY[name]
    if extra:
        require(extra)
    module = importlib.import_module(f"tfx_tabular.{path}")
    return module if name == path else getattr(module, name)
