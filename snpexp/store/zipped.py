"""Reading the store in a replication package, which is a zip."""

import atexit
import shutil
import tempfile
import zipfile
import zlib
from pathlib import Path

from snpexp.errors import InputError

STORE = "results.zarr"  # its place in the zip
EXPERIMENT = "experiment.toml"  # which lies deeper if it names code in a folder above its own


def is_package(path: Path) -> bool:
    return path.suffix == ".zip" and path.is_file()


def unpacked(package: Path, only: str = "") -> Path:
    """A folder, kept until the process ends, of the files whose names start with ``only``."""
    folder = Path(tempfile.mkdtemp(prefix="snpexp-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    try:
        with zipfile.ZipFile(package) as files:
            if f"{STORE}/zarr.json" not in files.namelist():
                raise InputError(f"{package} has no {STORE}, so `snpexp archive` did not write it")
            members = [member for member in files.infolist() if member.filename.startswith(only)]
            if sum(member.file_size for member in members) > shutil.disk_usage(folder).free:
                raise InputError(f"there is no room to unpack {package} in {folder.parent}")
            for member in members:
                try:
                    files.extract(member, folder)
                except (zipfile.BadZipFile, zlib.error):
                    if not member.filename.startswith(STORE):
                        raise
                    # Otherwise the store's own checks find it, and lose only what it held.
    except (zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{package} is damaged: {error}") from None
    return folder


def experiment_in(package: Path) -> Path:
    """The package's experiment file, unpacked beside the code that it names."""
    if found := sorted(unpacked(package).rglob(EXPERIMENT)):
        return found[0]
    raise InputError(f"{package} has no {EXPERIMENT}")
