"""Installs packages of conda-forge into a folder, on a machine that has no conda tool.

Usage: conda_install.py FOLDER SPEC...
"""

import asyncio
import os
import sys
from pathlib import Path

import rattler


async def install(folder: Path, specs: list[str]) -> None:
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, folder, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(Path(sys.argv[1]).absolute(), sys.argv[2:]))
    # rattler's threads can crash the interpreter while it shuts down, and nothing is left to clean up.
    os._exit(0)
