import pytest
from tfx import types
from tfx import v1 as tfx

import tfx_tabular as tt
from tests import manual
from tests.census import ROOT


@pytest.mark.heavy
@pytest.mark.parametrize("page", list(filter(manual.needs_tfx, manual.PAGES)), ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch):
    manual.run(page, tmp_path, monkeypatch)


def test_the_swap_in_the_readme_keeps_every_output(monkeypatch):
    monkeypatch.chdir(ROOT)
    (swap,) = [text for kind, text in manual.blocks(ROOT / "README.md") if kind == "diff"]
    artifacts, outputs = types.standard_artifacts, []
    for line in swap.splitlines():
        names = {
            "tfx": tfx,
            "tt": tt,
            "examples": types.Channel(artifacts.Examples),
            "schema": types.Channel(artifacts.Schema),
        }
        exec(line[1:], names)
        outputs.append({key: channel.type for key, channel in names["transform"].outputs.items()})
    assert outputs[0] == outputs[1] and len(outputs[0]) == 8
