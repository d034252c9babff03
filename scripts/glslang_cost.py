#!/usr/bin/env python3
"""Compares the time to pack and translate each capture's pixel shader with glslang's time on our GLSL for it.

Neither side's start-up counts, and glslang runs no optimiser. Needs g++, glslang-dev and a release build.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from statistics import geometric_mean

SCRIPTS = Path(__file__).resolve().parent
LIBRARIES = (
    "glslang",
    "SPIRV",
    "MachineIndependent",
    "GenericCodeGen",
    "OSDependent",
    "OGLCompiler",
    "glslang-default-resource-limits",
    "SPIRV-Tools-opt",
    "SPIRV-Tools",
)
# The sides take turns, so that a busy machine slows both. Each side's fastest round counts.
ROUNDS = 7
OUR_REPEATS = 400
THEIR_REPEATS = 40

Command = Sequence[str | Path]


def seconds_of(command: Command) -> float:
    start = time.perf_counter()
    run = subprocess.run(command, capture_output=True, text=True, check=False)
    if run.returncode != 0:
        sys.exit(f"{' '.join(map(str, command))} failed:\n{run.stderr}")
    return time.perf_counter() - start


def warm_seconds(sides: Sequence[tuple[Command, int]]) -> list[float]:
    """For each command, which takes a count as its last argument, the time that one more repeat adds."""
    commands = [[*command, str(count)] for command, repeats in sides for count in (1, 1 + repeats)]
    rounds = [[seconds_of(command) for command in commands] for _ in range(ROUNDS)]
    fastest = [min(times) for times in zip(*rounds)]
    return [(many - one) / repeats for one, many, (_, repeats) in zip(fastest[::2], fastest[1::2], sides)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("captures", type=Path, nargs="+", metavar="CAPTURE")
    release = SCRIPTS.parent / "target/release/vkguest"
    parser.add_argument("--tool", type=Path, default=release, help="the vkguest to measure (default: %(default)s)")
    arguments = parser.parse_args()

    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        glslang, source = Path(folder, "glslang_repeat"), Path(folder, "shader.glsl")
        libraries = ["-Wl,--start-group", *(f"-l{name}" for name in LIBRARIES), "-Wl,--end-group"]
        seconds_of(["g++", "-O2", SCRIPTS / "glslang_repeat.cpp", *libraries, "-o", glslang])
        print(f"{'capture':28}{'ours, us':>10}{'glslang, us':>13}{'ratio':>8}")
        for capture in arguments.captures:
            translate = [arguments.tool, "translate", capture, "--stage", "ps"]
            seconds_of([*translate, "-o", source])
            ours, theirs = warm_seconds([([*translate, "--repeat"], OUR_REPEATS), ([glslang, source], THEIR_REPEATS)])
            ratios.append(theirs / ours)
            print(f"{capture.name:28}{ours * 1e6:10.0f}{theirs * 1e6:13.0f}{ratios[-1]:8.1f}")
    print(f"{'geometric mean':51}{geometric_mean(ratios):8.1f}")


if __name__ == "__main__":
    main()
