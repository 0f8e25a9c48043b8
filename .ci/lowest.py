"""Prints pip constraints that pin each dependency to the lowest version declared."""

import tomllib
from pathlib import Path

for requirement in tomllib.loads(Path("pyproject.toml").read_text())["project"]["dependencies"]:
    print(requirement.partition(",")[0].replace(">=", "=="))
