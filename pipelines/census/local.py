"""Run the Census pipeline on this machine: python -m pipelines.census.local [--plan]"""

import sys

from pipelines.census.job import census_job
from tfx_tabular.cli.main import guarded
from tfx_tabular.cli.pipelines import run_job

if __name__ == "__main__":
    sys.exit(guarded(lambda: run_job(census_job(use_plan="--plan" in sys.argv))))
