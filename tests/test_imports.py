"""Imports run one way."""

import ast
from pathlib import Path

import pytest

import tfx_tabular

PACKAGE = Path(tfx_tabular.__file__).parent
ORDER = (
    "version errors stored extras tables stats engines ops graph plan beam sklearn artifacts example_gen "
    "statistics_gen transform trainer audit orchestration report running cli __main__ __init__"
)
CORE = ("version", "errors", "stored", "extras", "tables", "stats", "engines", "ops", "plan", "cli")
HEAVY = {"tensorflow", "keras", "apache_beam", "tfx", "tfx_bsl", "tensorflow_transform", "ml_metadata", "pandas"}
MODULES = sorted(path.relative_to(PACKAGE) for path in PACKAGE.rglob("*.py"))


def imported(nodes):
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from ([*node.module.split("."), alias.name] for alias in node.names)


def layer(module):
    return module.parts[0].removesuffix(".py")


def test_each_module_imports_only_from_its_own_layer_and_lower_ones():
    rank = ORDER.split().index
    upward = [
        f"{module} imports {'.'.join(name)}"
        for module in MODULES
        for name in imported(ast.walk(ast.parse((PACKAGE / module).read_text("utf-8"))))
        if name[0] == "tfx_tabular" and len(name) > 1 and rank(name[1]) > rank(layer(module))
    ]
    assert upward == []


@pytest.mark.parametrize("core", CORE)
def test_the_core_loads_no_heavy_library(core):
    modules = [module for module in MODULES if layer(module) == core and module.parent != Path("engines/beam")]
    loaded = {name[0] for module in modules for name in imported(ast.parse((PACKAGE / module).read_text("utf-8")).body)}
    assert modules and not loaded & HEAVY
