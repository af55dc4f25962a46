"""Build Airflow's environment from its lock file.

python3 scripts/airflow_environment.py         .venv-airflow: Airflow 3, and no TFX
python3 scripts/airflow_environment.py lock    resolve requirements/airflow.txt again
"""

import shlex
import sys

from environments import ROOT, environment, uv, write_script

FOLDER = ROOT / ".venv-airflow"


def build() -> None:
    environment(FOLDER, "airflow")
    # The command needs packages that this environment does without.
    (FOLDER / "bin/tfx-tabular").unlink()
    write_script(FOLDER / "bin/airflow", f'exec {shlex.quote(str(FOLDER / "bin/python"))} -P -m airflow "$@"')


def lock() -> None:
    options = ["--universal", "--python-version", "3.11", "--no-header", "--no-annotate"]
    uv("pip", "compile", *options, "requirements/airflow.in", "-o", "requirements/airflow.txt")


if __name__ == "__main__":
    if sys.argv[1:] == ["lock"]:
        lock()
    elif sys.argv[1:]:
        sys.exit(__doc__)
    else:
        build()
