"""The Census job, which every orchestrator runs."""

from pathlib import Path

import tfx_tabular as tt

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent


def census_job(out: Path | str = ROOT / "runs/census", use_plan: bool = False) -> "tt.Job":
    plan = tt.Plan.load(HERE / "plan.yaml")
    return tt.Job(
        name="census",
        data=ROOT / "census_data/adult.data",
        eval=ROOT / "census_data/adult.test",
        source=plan.source,
        schema=ROOT / "census_data/schema.pbtxt",
        plan=plan if use_plan else None,
        module_file=None if use_plan else HERE / "preprocessing.py",
        label="label",
        slices=["sex", "race"],
        thresholds={"accuracy": 0.85, "auc": 0.9},
        out=out,
    )
