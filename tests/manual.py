"""Run the examples of a page, in order, in one folder.

A `python` block is executed, and an `sh` block is run by the shell, but for its `make` lines. A `yaml` block that opens
with `# NAME` is saved under that name. A `json` block after an `sh` block is what that printed.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path
from unittest import mock

import pytest

from tests.census import ROOT
from tfx_tabular.ops.registry import STEPS

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page):
    return re.findall(r"^```(\w+)\n(.*?)^```$", page.read_text("utf-8"), re.MULTILINE | re.DOTALL)


def needs_tfx(page):
    code = "".join(text for kind, text in blocks(page) if kind in ("python", "sh"))
    return bool(re.search(r"from tfx |tt\.Tabular|orchestration|tensorflow_transform|tfx-tabular (run|compile)", code))


def run(page, folder, monkeypatch):
    for name in ("census_data", "pipelines"):
        (folder / name).symlink_to(ROOT / name)
    monkeypatch.chdir(folder)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    # A page may register a step of its own.
    with mock.patch.dict(STEPS):
        _run_blocks(page, folder)


def _run_blocks(page, folder):
    namespace, printed = {"__name__": "__main__"}, None
    for kind, text in blocks(page):
        if kind == "python":
            exec(compile(text, str(page), "exec"), namespace)
        elif kind == "yaml" and (named := re.match(r"# (\S+)\n", text)):
            (folder / named[1]).write_text(text)
        elif kind == "sh":
            done = subprocess.run(["sh", "-ec", re.sub(r"(?m)^make .*", "", text)], capture_output=True, text=True)
            assert done.returncode == 0 and "Error" not in done.stderr, done.stderr
        elif kind == "json" and printed:
            assert json.loads(printed) == pytest.approx(json.loads(text))
        printed = done.stdout if kind == "sh" else None
