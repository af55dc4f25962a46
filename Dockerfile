# The image for every step of a compiled pipeline: docker build --platform linux/amd64 -t tfx-tabular:1 .
# TFX's wheels need x86-64 and glibc 2.39 or later, and Debian 13 has 2.41.
FROM python:3.13-slim-trixie

RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*

# The lock is complete. It overrides TFDV's pin of pyfarmhash, which has no wheels, so pip must not resolve it again.
COPY requirements/tfx.txt /tmp/requirements.txt
RUN pip install --no-cache-dir --no-deps -r /tmp/requirements.txt

COPY setup.py pyproject.toml README.md LICENSE /tmp/source/
COPY components /tmp/source/components
RUN pip install --no-cache-dir --no-deps --no-build-isolation /tmp/source && rm -rf /tmp/source

RUN python -c "import tfx.orchestration.kubeflow.v2.container.kubeflow_v2_run_executor, tfx_tabular.orchestration.pipeline"
