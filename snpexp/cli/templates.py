"""The command that writes out a bundled experiment file, script or cluster file."""

from pathlib import Path
from typing import Annotated

import typer

from snpexp.errors import InputError, unknown

commands = typer.Typer()

# In a checkout this folder links to the top-level experiments/ and cluster/.
BUNDLED = {
    file.stem: file
    for pattern in ("experiments/*.toml", "experiments/*.py", "cluster/*.toml")
    for file in sorted((Path(__file__).parents[1] / "bundled").glob(pattern))
}


@commands.command()
def init(
    name: Annotated[str, typer.Argument(metavar="NAME", help=f"One of {', '.join(BUNDLED)}.")],
) -> None:
    """Write a bundled experiment file, script or cluster file here."""
    source = BUNDLED.get(Path(name).stem)
    if not source:
        raise unknown("file", name, BUNDLED)
    target, content = Path(source.name), source.read_bytes()
    if target.exists() and target.read_bytes() != content:
        raise InputError(f"{target} exists already, with other contents. Move it away first.")
    target.write_bytes(content)
    run = "snpexp run STUDY.toml --cluster" if source.parent.name == "cluster" else "snpexp run"
    use = "python" if source.suffix == ".py" else run
    print(f"Wrote {target}. Edit it if you like, then: {use} {target}")
