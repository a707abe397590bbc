import pytest

from snpexp.datafile import read_column


@pytest.fixture
def read(tmp_path):
    """``read_column`` on a file with the given text or bytes."""

    def read(content, name="data", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_column(path, **options)

    return read
