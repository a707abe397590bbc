"""The manual's examples run, and its links lead somewhere.

A page runs in a scratch folder, block by block: ``python`` blocks in one namespace, ``sh`` blocks
in a shell, and a block whose fence has ``title="NAME"`` is written to that file instead.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MANUAL = [*ROOT.glob("README.md"), *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r'^```(\w*)(?: title="(.+?)")?[^\n]*\n(.*?)^```', re.MULTILINE | re.DOTALL)


def each(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: str(page.relative_to(ROOT)))


def script(page):
    """The page as one Python program, which stops at the first block that fails."""
    steps = []
    for language, title, text in BLOCK.findall(page.read_text(encoding="utf-8")):
        if title:
            steps.append(f"pathlib.Path({title!r}).write_text({text!r}, encoding='utf-8')")
        elif language == "sh":
            steps.append(f"subprocess.run(['bash', '-eo', 'pipefail', '-c', {text!r}], check=True)")
        elif language == "python":
            steps.append(text)
    return "\n".join(["import pathlib, subprocess", *steps]) if steps else None


@each([page for page in MANUAL if script(page)])
def test_examples_run(page, tmp_path):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    result = subprocess.run(
        [sys.executable, "-c", script(page)],
        cwd=tmp_path,
        env=os.environ | {"PATH": path, "MPLBACKEND": "agg"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert result.returncode == 0, result.stdout + result.stderr


@each([*MANUAL, *ROOT.glob("results/README.md")])
def test_links_lead_to_files(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!\w+:)([^)#\s]+)[^)]*\)", re.sub(r"`[^`\n]*`", "", prose))
    assert [target for target in targets if not (page.parent / target).exists()] == []
