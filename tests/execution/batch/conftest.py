import os
import shlex
import sys
from pathlib import Path

import pytest


class MockCommands:
    """Shell scripts that stand in for a scheduler's commands, and note how they were called."""

    def __init__(self, folder):
        self.folder = folder

    def script(self, name, body):
        draft, log = self.folder / "draft", shlex.quote(str(self.folder / f"{name}.log"))
        draft.write_text(f'#!/bin/sh\necho "$*" >> {log}\n{body}\n')
        draft.chmod(0o700)
        draft.replace(self.folder / name)

    def answer(self, name, output="", error="", status=0):
        output, error = shlex.quote(output), shlex.quote(error)
        self.script(name, f"printf %s {output}; printf %s {error} >&2; exit {status}")

    def calls(self, name):
        log = self.folder / f"{name}.log"
        return log.read_text().splitlines() if log.exists() else []

    def numbering_sbatch(self, then=""):
        """An sbatch that keeps the script of job N in the file N.sh, and runs ``then``."""
        folder = shlex.quote(str(self.folder))
        number = f"n=$(($(wc -l < {folder}/sbatch.log))); job={folder}/$n.sh"
        self.script("sbatch", f'{number}; cat > "$job"; echo Submitted batch job $n; {then}')

    def arguments_of_job(self, number):
        """What job ``number`` passes to snpexp."""
        words = shlex.split((self.folder / f"{number}.sh").read_text().splitlines()[-1])
        assert Path(words[1]) == Path(sys.executable)
        return words[5:]


@pytest.fixture
def mock(tmp_path_factory, monkeypatch):
    """Stand-ins for all schedulers' commands, which succeed in silence until told otherwise."""
    mock = MockCommands(tmp_path_factory.mktemp("bin"))
    for names in ("sbatch squeue scancel scontrol", "qsub qstat qdel qalter", "bsub bjobs bkill"):
        for name in names.split():
            mock.answer(name)
    monkeypatch.setenv("PATH", f"{mock.folder}{os.pathsep}{os.environ['PATH']}")
    return mock
