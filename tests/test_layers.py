"""The import order of the packages, and their installation."""

import ast
import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]
# Lowest first. Packages in one string have equal rank and do not import each other.
LAYERS = [
    "errors labels",
    "utils agent",
    "kernels",
    "envs",
    "config",
    "media",
    "annotations features",
    "tasks",
    "datasets",
    "simulator",
    "query fixation",
    "region",
    "parts",
    "rl",
    "agents",
    "records",
    "evaluation",
    "reporting",
    "detection",
    "suggest leaderboard sweeps",
    "cli",
    "__init__ __main__",
]
RANKS = {package: rank for rank, packages in enumerate(LAYERS) for package in packages.split()}


def iter_imports():
    """Yield (importing module, imported name) for every import, including those in functions."""
    for package, directory in (("alenv", ROOT / "alenv"), ("alenv.agents", ROOT / "agents")):
        for path in directory.rglob("*.py"):
            module = ".".join([package, *path.relative_to(directory).with_suffix("").parts])
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                if isinstance(node, ast.Import):
                    yield from ((module, alias.name) for alias in node.names)
                elif isinstance(node, ast.ImportFrom):
                    yield from ((module, f"{node.module}.{alias.name}") for alias in node.names)


def get_package(module):
    return module.split(".")[1]


def test_packages_import_only_lower_layers():
    imports = [
        (module, name)
        for module, name in iter_imports()
        if name.startswith("alenv.") and get_package(module) != get_package(name)
    ]
    assert len(imports) > 50
    assert [
        (module, name)
        for module, name in imports
        if RANKS[get_package(module)] <= RANKS[get_package(name)] or get_package(name) == "agents"
    ] == []


def test_only_the_adapter_imports_hydra_internals():
    importers = {module for module, name in iter_imports() if name.startswith("hydra._internal")}
    assert importers == {"alenv.config.hydra_adapter"}


def test_every_package_is_in_the_wheel():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    expected = {
        ".".join(path.parent.relative_to(ROOT).parts)
        for path in (ROOT / "alenv").rglob("__init__.py")
    }
    assert set(project["tool"]["setuptools"]["packages"]) == expected | {
        "alenv.agents",
        "alenv.conf",
    }
