#!/usr/bin/env python3
"""Makes captures of Maxwell's arithmetic whose expected bytes come from a real GPU.

`compile` writes PTX kernels that apply many operations to edge values, and has NVIDIA's ptxas compile them for SM 5.3.
`run` gives the same PTX to the CUDA driver of any NVIDIA GPU, and stores what it computes as the expectation.
"""

import argparse
import ctypes
import json
import random
import re
import struct
import subprocess
from collections.abc import Iterator
from itertools import product
from pathlib import Path

THREADS = 64
INPUT, OUTPUT, CODE, PARAMETERS, LITERALS = (0x51_0000_0000 + (index << 20) for index in range(5))

# An operation reads the 64-bit registers A, B and C, their low words a, b and c, or the halves g and h of a.
# The register that it writes says what its result is, and the code after it gives all NaNs the same bits.
RESULTS = {
    "d": ("", ["d"]),
    "D": ("mov.b64 {d, e}, D;", ["d", "e"]),
    "k": ("cvt.u32.u16 d, k;", ["d"]),
    "x": ("and.b32 d, x, 0x7fffffff; setp.gt.u32 p, d, 0x7f800000; selp.b32 d, -1, x, p;", ["d"]),
    "X": ("testp.notanumber.f64 p, X; selp.b64 D, -1, X, p; mov.b64 {d, e}, D;", ["d", "e"]),
    "y": ("cvt.u32.u16 e, y; and.b32 d, e, 0x7fff; setp.gt.u32 p, d, 0x7c00; selp.b32 d, -1, e, p;", ["d"]),
    "w": (
        "and.b32 d, w, 0x7fff7fff; add.u32 d, d, 0x03ff03ff; prmt.b32 d, d, 0, 0xbb99; or.b32 d, d, w;",
        ["d"],
    ),
}

# `<x|y>` stands for an operation with each of x and y.
KERNELS = {
    ("sums", "integer"): """
        <add|sub>.sat.s32 d,a,b
        <add|sub|min|max>.s64 D,A,B
        <min|max>.<u64 D,A,B|s32 d,a,b>
        <abs|neg>.<s32 d,a|s64 D,A>
        add.s32 d,a,b; add.s32 d,d,-5
        <add|sub>.s64 D,A,B; <add|sub>.s64 D,D,C
        add.cc.u32 e,a,b; addc.cc.u32 e,b,c; addc.u32 d,e,a
        sub.cc.u32 e,a,b; subc.cc.u32 e,b,c; subc.u32 d,e,a
        shl.b64 D,A,<3|31>; <add|sub>.s64 D,C,D
        mul.wide.<s32|u32> D,a,<16|20>; add.s64 D,D,C
        set.<lt|le|eq|ne|ge|gt>.u32.<s64|u64> d,A,B
        setp.lt.s32 p,a,b; setp.hi.<and|or|xor>.u32 p|q,b,c,!p; selp.b32 d,1,2,p; selp.b32 d,d,4,q
        slct.b32.s32 d,a,b,c
        sad.<s32|u32> d,a,b,c
    """,
    ("products", "integer"): """
        mul.<lo|hi>.<s32|u32> d,a,<b|1234|-7|0x9e3779b9>
        mad.<lo|hi>.<s32|u32> d,a,b,c
        mad.hi.sat.s32 d,a,b,c
        mad24.<lo|hi>.<s32|u32> d,a,b,c
        mul.<lo|hi>.<s64|u64> D,A,B
        mad.wide.<s32|u32> D,a,b,C
        mul.wide.<s16|u16> d,g,h
        mad.lo.cc.u32 e,a,b,c; madc.hi.u32 d,a,b,e
    """,
    ("quotients", "integer"): """
        shr.u32 e,b,1; or.b32 e,e,1; <div|rem>.<s32|u32> d,a,e
        or.b32 e,b,1; div.u32 d,a,e
        shr.u64 D,B,1; or.b64 D,D,1; <div.s64|rem.u64> D,A,D
        or.b16 k,h,1; div.u16 k,g,k
        div.<s32|u32> d,a,<7|1000>
    """,
    ("bits", "integer"): """
        <shl.b32|shr.u32|shr.s32> d,a,b
        <shl.b64|shr.u64|shr.s64> D,A,<b|7|40>
        shf.<l|r>.<wrap|clamp>.b32 d,a,b,<c|5>
        and.b32 d,b,255; and.b32 e,c,255; <bfe.u32 d,a|bfe.s32 d,a|bfi.b32 d,a,c>,d,e
        <bfe.u32|bfe.s32> d,a,<4,9|28,9>
        <bfind|bfind.shiftamt>.<u32|s32> d,a
        <brev|popc|clz>.b32 d,a
        prmt.b32<|.f4e|.b4e|.rc8|.ecl|.ecr|.rc16> d,a,b,c
        prmt.b32 d,a,b,<0x0123|0x9c47>
        lop3.b32 d,a,b,c,<0xe8|0xca|0x96|0x1b|0x81|0x68>
        cvt.sat.<s8|u8|s16|u16|u32>.s32 d,a
        cvt.sat.<s8|s16|s32>.u32 d,a
        <neg|abs>.s16 k,h
    """,
    # Newer GPUs emulate these, and where a step overflows they depart from PTX's manual. Such forms are left out.
    ("video", "integer"): """
        <vadd|vsub|vabsdiff|vmin|vmax>.<s32.u32.s32|u32.s32.s32>.sat d,a,b
        <vadd|vsub>.<s32|u32>.s32.u32<|.sat>.add d,a,b.h1,c
        <vadd|vsub>.s32.s32.u32.<min|max> d,a.h0,b.h1,c
        vsub.s32.s32.s32 d.<h0|b0|b2>,a.h0,b.b1,c
        <vadd|vsub>.s32.s32.s32.sat d,a,<-5|5>
        <vshl.s32.s32.u32|vshr.s32.s32.u32|vshr.u32.u32.u32.sat>.<clamp|wrap> d,a,b.b0
        vmad.s32.s32.u32 d,<a,b,c|-a,b.h1,c|a.b3,b,-c>
        vmad.s32.s32.u32<.sat|.sat.shr7> d,-a,b.h1,c
        vmad.s32.s32.s32.po.sat.shr15 d,a,b,c
        vset.s32.u32.<lt|eq|ge>.add d,a,b,c
        vabsdiff4.u32.u32.u32<|.add> d,a,b,c
    """,
    ("from-integers", "integer"): """
        cvt.<rn|rz|rm|rp>.f32.<s32 x,a|u32 x,a|s64 x,A|u64 x,A>
        cvt.<rn|rz|rm|rp>.f64.<s64|u64> X,A
        cvt.rn.f64.<s32|u32> X,a
        cvt.<rn|rp>.f16.<s32 y,a|u16 y,h>
        abs.s32 e,a; cvt.rn.f32.u32 x,e
    """,
    ("singles", "single"): """
        <add|mul>.<rn|rz|rm|rp>.f32 x,a,b
        fma.<rn|rz|rm|rp>.f32 x,a,b,c
        <add.rn|mul.rn>.<sat|ftz>.f32 x,a,b
        <min|max><|.ftz>.f32 x,a,b
        <neg|abs>.f32 x,a
        set.<lt|equ|ne|geu|num><|.ftz>.u32.f32 d,a,b
        slct.b32.f32 d,a,b,c
        <div.rn.f32 x,a,b|rcp.rn.f32 x,a|sqrt.rn.f32 x,a>
    """,
    ("flushed", "single"): """
        <add|mul>.<rn|rm>.ftz<|.sat>.f32 x,a,b
        fma.<rn|rz>.ftz.f32 x,a,b,c
        <min|max>.ftz.f32 x,a,<b|0f00000000>
        <neg|abs>.ftz.f32 x,a
        set.<le|eq|neu|gtu|nan>.ftz.f32.f32 x,a,b
        <add.rn|mul.rn|min|max>.f32 x,a,b
        set.<lt|eq>.u32.f32 d,a,<b|0f00000000>
        cvt.<rmi|rpi><|.ftz>.<f32.f32 x|s32.f32 d>,a
        cvt.sat.f32.f32 x,a
        div.rn.ftz.f32 x,a,b
    """,
    ("from-singles", "single"): """
        cvt.<rni|rzi|rmi|rpi>.<s32.f32 d|u32.f32 d|f32.f32 x>,a
        cvt.<rni|rmi>.<s64.f32 D|u64.f32 D|s16.f32 k|u16.f32 k>,a
        cvt.rzi.<s8|u8|s16>.f32 d,a
        cvt.rpi.ftz.<s32.f32 d|s64.f32 D>,a
        cvt.<rn|rz|rm|rp|rn.sat>.f16.f32 y,a
        cvt<|.ftz>.f64.f32 X,a
    """,
    ("doubles", "double"): """
        <add|mul>.<rn|rz|rp>.f64 X,A,B
        fma.<rn|rm>.f64 X,A,B,C
        <min|max>.f64 X,A,B
        <neg|abs>.f64 X,A
        set.<lt|equ|ne|nan>.u32.f64 d,A,B
        <div.rn.f64 X,A,B|sqrt.rn.f64 X,A>
    """,
    ("from-doubles", "double"): """
        cvt.<rni|rmi>.<s32.f64 d|u32.f64 d|s64.f64 D|u64.f64 D|f64.f64 X>,A
        cvt.rzi.s16.f64 k,A
        cvt.<rn|rz|rm|rp|rn.ftz>.f32.f64 x,A
        cvt.rn.f16.f64 y,A
        cvt.sat.f64.f64 X,A
    """,
    ("halves", "half"): """
        <add|sub|mul>.rn<|.ftz|.sat>.f16x2 w,a,b
        fma.rn<|.ftz|.sat>.f16x2 w,a,b,c
        mov.b32 e,<0x35553555|0x3c013555|0x40003800>; <add.rn.f16x2 w,a,e|fma.rn.f16x2 w,a,e,b>
        <add.rn.f16 y,g,h|fma.rn.f16 y,g,h,h|neg.f16 y,h>
        set.<lt|equ|ne><|.ftz>.<f16x2|u32>.f16x2 d,a,b
        setp.le.f16x2 p|q,a,b; selp.b32 d,1,2,p; selp.b32 d,d,4,q
        cvt<|.sat>.f32.f16 x,h
        cvt.<rni|rmi>.<f16.f16 y|s32.f16 d>,g
    """,
}


def expanded(pattern: str) -> Iterator[str]:
    parts = re.split(r"<(.*?)>", pattern)
    for choice in product(*(part.split("|") if index % 2 else [part] for index, part in enumerate(parts))):
        yield "".join(choice)


def kernel(patterns: str) -> tuple[str, int]:
    """The PTX, and how many words each thread writes."""
    lines, count = [], 0
    for operation in (it for pattern in patterns.strip().splitlines() for it in expanded(pattern.strip())):
        finish, words = RESULTS[operation.split(";")[-1].split()[1][0]]
        stores = "".join(f" st.global.b32 [to+{4 * (count + at)}], {word};" for at, word in enumerate(words))
        lines.append(f"{operation}; {finish}{stores}")
        count += len(words)
    body = "\n".join(lines)
    return (
        f""".version 7.0
.target sm_53
.address_size 64
.visible .entry run(.param .u64 input, .param .u64 output) {{
.reg .b16 g, h, k, y; .reg .b32 a, b, c, d, e, w, x; .reg .b64 A, B, C, D, X, from, to; .reg .pred p, q;
mov.u32 a, %ctaid.x; mov.u32 b, %tid.x; mad.lo.u32 a, a, {THREADS}, b;
ld.param.u64 from, [input]; mad.wide.u32 from, a, 24, from; ld.param.u64 to, [output]; mad.wide.u32 to, a, {4 * count}, to;
ld.global.b64 A, [from]; ld.global.b64 B, [from+8]; ld.global.b64 C, [from+16];
cvt.u32.u64 a, A; cvt.u32.u64 b, B; cvt.u32.u64 c, C; mov.b32 {{g, h}}, a;
{body}
}}
""",
        count,
    )


def edge_float(rng: random.Random, exponent_bits: int, fraction_bits: int) -> int:
    bias, most = (1 << exponent_bits - 1) - 1, (1 << exponent_bits) - 1
    near = rng.choice([-fraction_bits - 1, -24, -15, -2, -1, 0, 0, 0, 1, 2, 7, 15, 16, 23, 31, 32, 52, 63, 64])
    exponent = rng.choice([0, 0, 1, bias // 2, most - 1, most] + [min(max(bias + near, 0), most)] * 10)
    ones = (1 << fraction_bits) - 1
    short = rng.getrandbits(fraction_bits) & ~(ones >> rng.randrange(fraction_bits))
    fraction = rng.choice([0, 0, 1, ones, ones // 2 + 1, short, short, rng.getrandbits(fraction_bits)])
    return (rng.getrandbits(1) << exponent_bits | exponent) << fraction_bits | fraction


def edge_word(rng: random.Random) -> int:
    power = (1 << rng.choice([0, 5, 6, 7, 8, 15, 16, 24, 31, 31, 32, 32])) + rng.randint(-1, 1)
    return rng.choice([power, power, -power, rng.randrange(70), rng.getrandbits(32), rng.getrandbits(32)]) % (1 << 32)


def operands(rng: random.Random, kind: str) -> list[int]:
    values = [
        {
            "integer": edge_word(rng) << 32 | edge_word(rng),
            "single": edge_float(rng, 8, 23),
            "double": edge_float(rng, 11, 52),
            "half": edge_float(rng, 5, 10) << 16 | edge_float(rng, 5, 10),
        }[kind]
        for _ in range(3)
    ]
    # Some pairs are equal, or differ only in a sign or in the low word.
    values[1] = rng.choice([values[1]] * 9 + [values[0], values[0] ^ 1 << 31, values[0] ^ 1])
    return values


def sections(elf: bytes) -> dict[str, bytes]:
    table, _, _, _, _, size, count, names = struct.unpack_from("<QIHHHHHH", elf, 0x28)
    headers = [struct.unpack_from("<I20xQQ", elf, table + index * size) for index in range(count)]
    strings = elf[headers[names][1] :]
    return {strings[name:].split(b"\0")[0].decode(): elf[start : start + length] for name, start, length in headers}


def compile_all(out: Path, ptxas: str, groups: int) -> None:
    for (name, kind), patterns in KERNELS.items():
        folder = out / f"{name}-ptxas"
        folder.mkdir(parents=True, exist_ok=True)
        source, words = kernel(patterns)
        (folder / "source.ptx").write_text(source)
        cubin = folder / "cubin"
        subprocess.run([ptxas, "-arch=sm_53", folder / "source.ptx", "-o", cubin], check=True)
        parts = sections(cubin.read_bytes())
        cubin.unlink()
        rng = random.Random(name)
        files = {
            INPUT: ("input.bin", b"".join(struct.pack("<3Q", *operands(rng, kind)) for _ in range(groups * THREADS))),
            CODE: ("code.bin", parts[".text.run"]),
            PARAMETERS: ("parameters.bin", struct.pack("<320x2Q176x", INPUT, OUTPUT)),
            LITERALS: ("literals.bin", parts.get(".nv.constant2.run", b"").ljust(256, b"\0")),
        }
        for file, contents in files.values():
            (folder / file).write_bytes(contents)
        registers = {"CTA_THREAD_DIMENSION0": THREADS, "CTA_THREAD_DIMENSION1": 1, "CTA_THREAD_DIMENSION2": 1}
        stage = {
            "address": hex(CODE),
            "constant_buffers": [
                {"slot": slot, "address": hex(address), "size": len(files[address][1])}
                for slot, address in [(0, PARAMETERS), (2, LITERALS)]
            ],
            "registers": {key: hex(value) for key, value in (registers | {"REGISTER_COUNT": 255}).items()},
        }
        memory = [{"address": hex(address), "file": file} for address, (file, _) in files.items()]
        capture = {
            "format": 1,
            "guest": "maxwell-sm53",
            "about": "PTX through ptxas. The expected bytes are those of the same PTX on an NVIDIA GPU.",
            "memory": [*memory, {"address": hex(OUTPUT), "size": 4 * words * groups * THREADS}],
            "stages": {"cs": stage},
            "dispatch": [groups, 1, 1],
            "expect": [{"address": hex(OUTPUT), "file": "expect.bin", "type": "u32"}],
        }
        (folder / "capture.json").write_text(json.dumps(capture, indent=1) + "\n")


def run_all(out: Path) -> None:
    driver = ctypes.CDLL("libcuda.so.1")

    def call(name: str, *args: object) -> None:
        if status := getattr(driver, name)(*args):
            raise SystemExit(f"{name} failed with {status}")

    context, module, function = (ctypes.c_void_p() for _ in range(3))
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), 0)
    call("cuCtxSetCurrent", context)
    for folder in sorted(out.iterdir()):
        capture, inputs = json.loads((folder / "capture.json").read_text()), (folder / "input.bin").read_bytes()
        results = ctypes.create_string_buffer(capture["memory"][-1]["size"])
        sizes, buffers = [ctypes.c_size_t(len(it)) for it in (inputs, results)], [ctypes.c_uint64(), ctypes.c_uint64()]
        for buffer, size in zip(buffers, sizes, strict=True):
            call("cuMemAlloc_v2", ctypes.byref(buffer), size)
        call("cuMemcpyHtoD_v2", buffers[0], inputs, sizes[0])
        call("cuModuleLoadData", ctypes.byref(module), (folder / "source.ptx").read_bytes())
        call("cuModuleGetFunction", ctypes.byref(function), module, b"run")
        arguments = (ctypes.c_void_p * 2)(*map(ctypes.addressof, buffers))
        call("cuLaunchKernel", function, *capture["dispatch"], THREADS, 1, 1, 0, None, arguments, None)
        call("cuMemcpyDtoH_v2", results, buffers[1], sizes[1])
        (folder / "expect.bin").write_bytes(results.raw)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=["compile", "run"])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--ptxas", default="ptxas", help="that of CUDA 12, the last to know SM 5.3")
    parser.add_argument("--groups", type=int, default=2, help=f"of {THREADS} threads, each with its own operands")
    args = parser.parse_args()
    if args.step == "compile":
        compile_all(args.folder, args.ptxas, args.groups)
    else:
        run_all(args.folder)


if __name__ == "__main__":
    main()
