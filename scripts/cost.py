#!/usr/bin/env python3
"""Compares the cost of pack plus translate, and the size of the SPIR-V, with a peer's figures.

It also gives the share of each phase in our cost.

TABLE is tab-separated, with `#` comments and the columns capture, stage, guest_instructions,
host_instructions and spirv_bytes. Each capture is a folder under CAPTURES. Needs valgrind and a release build.
"""

import argparse
import csv
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean, geometric_mean

# The difference between two runs leaves out start-up, reading the capture and the first, cold translation.
REPEATS = (1, 3)


@dataclass(frozen=True)
class Cost:
    """What translating one shader takes and gives."""

    host_instructions: int
    spirv_bytes: int


@dataclass(frozen=True)
class Shader:
    """One row of the table."""

    capture: str
    stage: str
    guest_instructions: int
    peer: Cost


def read_table(path: Path) -> list[Shader]:
    lines = [line for line in path.read_text(encoding="utf-8-sig").splitlines() if not line.startswith("#")]
    return [
        Shader(
            row["capture"],
            row["stage"],
            int(row["guest_instructions"]),
            Cost(int(row["host_instructions"]), int(row["spirv_bytes"])),
        )
        for row in csv.DictReader(lines, delimiter="\t")
    ]


def profile_of(command: list[str], profile: Path, *flags: str) -> tuple[str, int]:
    """Runs a command under callgrind, and gives its output and the instructions that it took."""
    callgrind = ["valgrind", "--tool=callgrind", f"--callgrind-out-file={profile}", *flags]
    run = subprocess.run(callgrind + command, capture_output=True, text=True, check=False)
    total = re.search(r"Collected : (\d+)", run.stderr)
    if run.returncode != 0 or total is None:
        sys.exit(f"{' '.join(command)} failed:\n{run.stderr}")
    return run.stdout, int(total[1])


def measure(tool: Path, captures: Path, shader: Shader) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        output, profile = Path(folder, "shader.spv"), Path(folder, "profile")
        command = [str(tool), "translate", str(captures / shader.capture), "--stage", shader.stage, "-o", str(output)]
        totals = []
        for count in REPEATS:
            # Replacing a file takes other work than making it.
            output.unlink(missing_ok=True)
            totals.append(profile_of([*command, "--repeat", str(count)], profile)[1])
        few, many = totals
        return Cost((many - few) // (REPEATS[1] - REPEATS[0]), output.stat().st_size)


def measure_phases(tool: Path, captures: Path, shader: Shader) -> dict[str, int]:
    """The host instructions of each phase of a warm translation. A pass that runs twice counts once, with its sum."""
    with tempfile.TemporaryDirectory() as folder:
        profile = Path(folder, "profile")
        command = [str(tool), "translate", str(captures / shader.capture), "--stage", shader.stage]
        names, _ = profile_of([*command, "--repeat", "2", "--phases"], profile, "--dump-before=*vkguest_phase_ends*")
        phases: Counter[str] = Counter()
        # The first part of the profile ends where the first phase starts.
        for part, name in enumerate(names.split(), start=2):
            total = re.search(r"^totals: (\d+)", profile.with_suffix(f".{part}").read_text(), re.MULTILINE)
            if total is None:
                sys.exit(f"part {part} of the profile of {shader.capture} has no total")
            phases[name] += int(total[1])
        return dict(phases)


def print_phases(shaders: list[dict[str, int]]) -> None:
    print(f"\n{'phase':40}{'shaders':>8}{'mean share':>12}")
    names = dict.fromkeys(name for phases in sorted(shaders, key=len, reverse=True) for name in phases)
    for name in names:
        share = fmean(phases.get(name, 0) / sum(phases.values()) for phases in shaders)
        print(f"{name:40}{sum(name in phases for phases in shaders):8}{share:12.1%}")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path, metavar="TABLE")
    parser.add_argument("captures", type=Path, metavar="CAPTURES")
    release = Path(__file__).resolve().parent.parent / "target/release/vkguest"
    parser.add_argument("--tool", type=Path, default=release, help="the vkguest to measure (default: %(default)s)")
    parser.add_argument("--smallest", type=int, default=50, metavar="N", help="skip shaders below N instructions (50)")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the rows here")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    for program in ("valgrind", arguments.tool):
        if shutil.which(program) is None:
            sys.exit(f"cannot run {program}")
    try:
        shaders = [shader for shader in read_table(arguments.table) if shader.guest_instructions >= arguments.smallest]
    except (OSError, KeyError, TypeError, ValueError) as error:
        sys.exit(f"cannot read the table {arguments.table}: {error!r}")
    if not shaders:
        sys.exit(f"{arguments.table} has no shader of {arguments.smallest} or more instructions")

    print(f"{'shader':40}{'guest':>7}{'host':>10}{'of peer':>9}{'bytes':>8}{'of peer':>9}")
    rows, works, sizes = [], [], []
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        costs = pool.map(lambda shader: measure(arguments.tool, arguments.captures, shader), shaders)
        measured = pool.map(lambda shader: measure_phases(arguments.tool, arguments.captures, shader), shaders)
        for shader, cost in zip(shaders, costs):
            works.append(cost.host_instructions / shader.peer.host_instructions)
            sizes.append(cost.spirv_bytes / shader.peer.spirv_bytes)
            rows.append(asdict(shader) | {"vkguest": asdict(cost)})
            print(
                f"{shader.capture + ' ' + shader.stage:40}{shader.guest_instructions:7}"
                f"{cost.host_instructions:10}{works[-1]:9.3f}{cost.spirv_bytes:8}{sizes[-1]:9.3f}",
                flush=True,
            )
        phases = list(measured)
    print(f"{f'geometric mean of {len(rows)}':57}{geometric_mean(works):9.3f}{geometric_mean(sizes):17.3f}")
    print_phases(phases)
    if arguments.json:
        rows = [row | {"phases": each} for row, each in zip(rows, phases)]
        arguments.json.write_text(json.dumps(rows, indent=1) + "\n")


if __name__ == "__main__":
    main()
