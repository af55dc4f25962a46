"""Compile the Census pipeline to KFP v2 IR: python -m pipelines.census.kubeflow IMAGE OUT FILE"""

import argparse
import sys

from pipelines.census.job import census_job
from tfx_tabular.cli.kubeflow import write_compiled
from tfx_tabular.cli.main import guarded

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("image", help="an image built from the Dockerfile")
    parser.add_argument("out", help="where the cluster writes artifacts and pushes models")
    parser.add_argument("file", help="the .json or .yaml file to write")
    parser.add_argument("--no-baseline", action="store_true", help="for Kubeflow Pipelines, which has no resolvers")
    args = parser.parse_args()
    sys.exit(guarded(lambda: write_compiled(census_job(args.out), args.image, args.file, not args.no_baseline)))
