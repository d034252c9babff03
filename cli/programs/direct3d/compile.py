#!/usr/bin/env python3
"""Makes each named folder, or all, into a paired program with the `dxc` on the path. These come from DXC 1.8.2502.

In `source.hlsl`, each function named cs, vs or ps is a stage. A comment that starts with `//:` says how much work there
is, or what a register holds: `65536 groups`, `768 vertices`, `256 bytes, f32` or `1024 texels, levels`.
"""
import json
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

Json = dict[str, Any]

SIDE = 2048
FORMAT = "R8G8B8A8_UNORM"
FIRST_BINDING = {"b": 0, "t": 100, "s": 200, "u": 300}
SPIRV_FLAGS = ["-spirv", "-fspv-target-env=vulkan1.1", "-fspv-entrypoint-name=main", "-fvk-use-dx-layout"]
SPIRV_FLAGS += [flag for kind, first in FIRST_BINDING.items() for flag in (f"-fvk-{kind}-shift", str(first), "all")]
# The share of results that may differ, where the last bit of a float tips a comparison.
OUTLIERS = 0.02


def with_includes(path: Path) -> str:
    return re.sub(r'#include "(.*)"', lambda found: with_includes(path.parent / found[1]), path.read_text())


class Program:
    """The memory of both sides, and how each side binds it."""

    def __init__(self) -> None:
        self.memory: list[Json] = []
        self.registers: Json = {}
        self.bindings: list[Json] = []
        self.fills: list[Json] = []
        self.checks: list[Json] = []

    def region(self, **contents: int | str) -> str:
        address = hex(len(self.memory) + 1 << 28)
        self.memory.append({"address": address, **contents})
        return address

    def bind(self, register: str, guest: Json, native: Json) -> None:
        self.registers[register] = guest
        self.bindings.append({"binding": FIRST_BINDING[register[0]] + int(register[1:]), **native})

    def buffer(self, register: str, size: int, fill: str) -> None:
        view = {"address": self.region(size=size), "size": size}
        self.bind(register, {"buffer": view}, {"uniform" if register[0] == "b" else "storage": view})
        if fill:
            self.fills.append({**view, "fill": fill})
        if register[0] == "u":
            self.checks.append({**view, "type": fill or "u32", "abs": 0.002, "outliers": OUTLIERS})

    def texture(self, register: str, side: int, has_levels: bool) -> None:
        levels = side.bit_length() if has_levels else 1
        size = sum(4 * (side >> level) ** 2 for level in range(levels))
        address = self.region(size=size)
        view = {"address": address, "format": FORMAT, "width": side, "height": side, "levels": levels}
        self.bind(register, {"texture": view}, {"sampled_image" if register[0] == "t" else "image": view})
        if register[0] == "t":
            self.fills.append({"address": address, "side": side, "levels": levels})
        else:
            self.check_pixels({"address": address, "size": size})

    def sampler(self, register: str, clamps: bool) -> None:
        state = {"linear": True, "address_mode": "clamp_to_edge" if clamps else "repeat"}
        self.bind(register, {"sampler": state}, {"sampler": {"clamp": clamps}})

    def check_pixels(self, place: Json) -> None:
        self.checks.append({**place, "type": "u8", "abs": 2, "outliers": OUTLIERS / 10})

    def work(self, source: str) -> Json:
        if groups := re.search(r"//: (\d+) groups", source):
            return {"dispatch": [int(groups[1]), 1, 1]}
        vertices, address = re.search(r"//: (\d+) vertices", source), self.region(size=4 * SIDE * SIDE)
        self.check_pixels({"address": address})
        draw = {"topology": "triangle_list", "vertex_count": int(vertices[1]) if vertices else 3}
        return {"draw": {**draw, "width": SIDE, "height": SIDE, "color": [{"address": address, "format": FORMAT}]}}


def compile_stage(folder: Path, stage: str) -> None:
    dxc = ["dxc", "source.hlsl", "-T", f"{stage}_6_0", "-E", stage]
    subprocess.run([*dxc, "-Wno-ignored-attributes", "-Qstrip_reflect", "-Fo", f"{stage}.dxil"], cwd=folder, check=True)
    # The native side's viewport is Vulkan's.
    flip = ["-fvk-invert-y"] if stage == "vs" else []
    subprocess.run([*dxc, *SPIRV_FLAGS, *flip, "-Fo", f"native.{stage}.spv"], cwd=folder, check=True)


def write_json(path: Path, value: Json) -> None:
    """One line for each key."""
    path.write_text("{\n" + ",\n".join(f' "{key}": {json.dumps(item)}' for key, item in value.items()) + "\n}\n")


def make(folder: Path) -> None:
    source, program, stages = with_includes(folder / "source.hlsl"), Program(), {}
    for register, count, unit, detail in re.findall(r"register\((\w+)\).*//: (\d+) (\w+),? ?(\w*)", source):
        if unit == "bytes":
            program.buffer(register, int(count), detail)
        else:
            program.texture(register, int(count), detail == "levels")
    for name, register in re.findall(r"SamplerState (\w+) : register\((\w+)\)", source):
        program.sampler(register, name == "clamping")
    for stage in re.findall(r"^\w+ (cs|vs|ps)\(", source, re.MULTILINE):
        compile_stage(folder, stage)
        stages[stage] = {"address": program.region(file=f"{stage}.dxil"), "bindings": program.registers}
    work = program.work(source)
    capture = {"format": 1, "guest": "direct3d", "memory": program.memory, "stages": stages, **work, "expect": []}
    write_json(folder / "capture.json", capture)
    native = {"fills": program.fills, "inputs": {"bindings": program.bindings}, "checks": program.checks}
    write_json(folder / "native.json", native)


if __name__ == "__main__":
    every_folder = [source.parent for source in Path(__file__).parent.glob("*/source.hlsl")]
    for named in [Path(argument) for argument in sys.argv[1:]] or every_folder:
        make(named)
