"""Runs the `python` and `bash` examples of each page, in order, and checks its links.

A block that starts with a comment naming a file is saved as that file. `console` blocks need a
download or a cluster, and are not run.
"""

import re
import shlex
from pathlib import Path

import pytest

from tests.fixtures.tasks import FIRST_LEGAL_AGENT_SOURCE, make_frame, save_image, write_drive

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted(ROOT.glob("docs/*.md"))]
CODE_BLOCK = re.compile(r"^```(python|bash|yaml)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def find_code_blocks(page):
    return CODE_BLOCK.findall(page.read_text(encoding="utf-8"))


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if find_code_blocks(page)], ids=lambda page: page.name
)
def test_examples_run(cli, monkeypatch, working_directory, page):
    if page.name == "rl.md":
        pytest.importorskip("sb3_contrib")
    monkeypatch.syspath_prepend(working_directory)
    Path("my_agent.py").write_text(FIRST_LEGAL_AGENT_SOURCE.replace("Mine", "MyAgent"))
    write_drive(40, "frames/{}.png", "all-masks/{}.png")
    for index in range(20):
        save_image(make_frame(index)[0], f"classes/{index % 2}/{index}.png")
    save_image(make_frame(0)[1], "masks/0.png")
    variables = {}
    for language, code in find_code_blocks(page):
        if file_header := re.match(r"(?:# @.*\n)?# (\S+\.(py|yaml))\n", code):
            Path(file_header[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(file_header[1]).write_text(code)
        elif language == "python":
            exec(code, variables)
        else:
            commands = re.findall(r"(?:^|bin/)alenv (.*)", code.replace("\\\n", ""), re.MULTILINE)
            for command in commands:
                result = cli(*shlex.split(command))
                assert result.code == 0, (command, result.out, result.err)


@pytest.mark.parametrize(
    "page", [*PAGES, ROOT / "leaderboard/README.md"], ids=lambda page: page.name
)
def test_relative_links_resolve(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
