"""The Census pipeline as an Airflow DAG. CENSUS_OUT and TFX_PYTHON overrule the run folder and the Python."""

import os
from datetime import timedelta
from pathlib import Path

from tfx_tabular.orchestration.airflow import tabular_dag

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent

dag = tabular_dag(
    "census",
    python=os.environ.get("TFX_PYTHON", ROOT / ".venv-tfx/bin/python"),
    factory=f"{HERE / 'job.py'}:census_job",
    job={"out": os.environ.get("CENSUS_OUT", ROOT / "runs/census-airflow")},
    retry_delay=timedelta(seconds=10),
)
