import os
import subprocess
import sys

import pytest


def pytest_configure(config):
    config.option.reportchars += "s"  # say which tests were skipped, and why


@pytest.fixture(scope="session")
def client():
    """One worker in this process, which spares most tests the start of a cluster."""
    from distributed import Client

    loopback = {"dashboard_address": "127.0.0.1:0", "worker_dashboard_address": "127.0.0.1:0"}
    options = {"n_workers": 1, "threads_per_worker": 1, "memory_limit": 0, **loopback}
    with Client(
        processes=False, protocol="tcp://", host="127.0.0.1", set_as_default=False, **options
    ) as client:
        yield client


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run `snpexp ARGUMENTS` in this process and a scratch folder, as if it were a subprocess."""
    from snpexp.cli.main import main

    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["snpexp", *map(os.fspath, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main()
        return subprocess.CompletedProcess(arguments, stop.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def computed(monkeypatch):
    """Each (cell, replicate, piece) that the `client` computes."""
    from snpexp.study.sample import Sample

    def recording(self, piece):
        if self.cell.density:  # and not the driver's trial of the kernels
            done.append((self.cell, self.replicate, piece))
        return compute(self, piece)

    done, compute = [], Sample.compute
    monkeypatch.setattr(Sample, "compute", recording)
    return done
