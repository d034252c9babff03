#!/usr/bin/env python3
"""Prints seeded random words of every form of every Maxwell opcode, each with what NVIDIA's nvdisasm makes of it.

The tests compare our disassembler with these lines, and run the arithmetic ones on an interpreter that reads their
text. The script knows no encodings: it finds the forms by trying every value of a word's top 13 bits.
"""

import argparse
import random
import re
import struct
import subprocess
import tempfile
from collections import defaultdict

NOP, SCHEDULE = 0x50B0_0000_0007_0F00, 0x001F_8000_FC00_07E0
PREFIX_SHIFT = 51


def offset_of(index: int) -> int:
    return index // 3 * 32 + index % 3 * 8 + 8


def disassemble(tool: str, words: list[int]) -> list[str]:
    """A word that is illegal, or has a reserved value in a field, gives an empty text."""
    illegal: set[int] = set()
    while True:
        padded = [NOP if offset_of(index) in illegal else word for index, word in enumerate(words)] + [NOP] * 2
        with tempfile.NamedTemporaryFile() as file:
            file.write(b"".join(struct.pack("<4Q", SCHEDULE, *padded[at : at + 3]) for at in range(0, len(words), 3)))
            file.flush()
            result = subprocess.run([tool, "-b", "SM53", file.name], capture_output=True, text=True, check=False)
        if result.returncode == 0:
            break
        found = {int(address, 16) for address in re.findall(r"address 0x(\w+)", result.stderr)}
        if found <= illegal:
            raise SystemExit(result.stderr)
        illegal |= found
    texts = {}
    for address, text in re.findall(r"/\*(\w{4,})\*/\s+(.*?)\s*;", result.stdout):
        # nvdisasm gives numbers for the queries of TXQ that it has no name for.
        if int(address, 16) not in illegal and not re.search(r"INVALID|\?\?\?|TXQ.*, \d+, 0x", text):
            texts[int(address, 16)] = re.sub(r" (?=[,.])|(?<=]) (?=\[)", "", " ".join(text.split())).replace(
                "Y1[", "Y1 ["
            )
    return [texts.get(offset_of(index), "") for index in range(len(words))]


def random_word(rng: random.Random, prefix: int) -> int:
    """Zeros, RZ and PT are more likely than by chance, and so are the first words of a low constant bank."""
    word = rng.getrandbits(PREFIX_SHIFT) & rng.choice([-1, -1, rng.getrandbits(PREFIX_SHIFT)])
    for position, ones in [(8, 255), (20, 255), (28, 255), (39, 255), (0, 7), (39, 7), (48, 7)]:
        word |= (ones << position) * (rng.random() < 0.06)
    if rng.random() < 0.25:
        word &= ~(0b11110_11111111_100000 << 20)
    if rng.random() < 0.85:
        word = word & ~(15 << 16) | 7 << 16
    return prefix << PREFIX_SHIFT | word


def mnemonic(text: str) -> str:
    return re.split(r"[ .]", re.sub(r"^@\S+ ", "", text))[0]


def traits(text: str) -> set[str]:
    """Its suffixes, and its kinds of operands along with the suffixes that change an opcode's layout."""
    head, _, operands = re.sub(r"^@\S+ ", "", text).partition(" ")
    suffixes = set(head.split("."))
    kinds = "".join(operand.lstrip("-~!|")[0] for operand in operands.split(", ") if operand)
    return suffixes | {re.sub(r"[^RPc\[]", "0", kinds) + "".join(sorted(suffixes & {"B", "P", "CAS", "HI", "L"}))}


def chosen(samples: list[tuple[int, str]], count: int) -> list[int]:
    """The first `count` words, and any later one that shows something new."""
    # The interpreter has only the first words of two banks, so words that name others come last.
    samples.sort(key=lambda sample: bool(re.search(r"c\[(?!0x[01]\]\[0x[0-7]?.\])", sample[1])))
    words, seen = [word for word, _ in samples[-1:]], set[str]()
    for word, text in samples[:-1]:
        if len(words) < count or not traits(text) <= seen:
            words.append(word)
            seen |= traits(text)
    return words


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nvdisasm", default="nvdisasm", help="that of CUDA 12, the last to know SM 5.3")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=6, help="the least number of words for each form")
    args = parser.parse_args()
    rng = random.Random(args.seed)

    prefixes = range(1 << 64 - PREFIX_SHIFT)
    # Between them, these give each opcode a word without a reserved value.
    plain = [1 << 22 | 1, 1 << 39 | 1 << 33 | 0xA00]
    trials = [prefix << PREFIX_SHIFT | word for prefix in prefixes for word in (*plain, random_word(rng, 0))]
    forms = defaultdict(set)
    for word, text in zip(trials, disassemble(args.nvdisasm, trials), strict=True):
        if text:
            forms[mnemonic(text), word >> (58 if word >> 63 == 0 else 61)].add(word >> PREFIX_SHIFT)

    pools = [
        [random_word(rng, rng.choice(sorted(form))) for _ in range(400 + 12 * args.count)] for form in forms.values()
    ]
    texts = iter(disassemble(args.nvdisasm, [word for pool in pools for word in pool]))
    words = []
    for pool in pools:
        words += chosen([(word, text) for word in pool if (text := next(texts))], args.count)
    words.sort()
    for word, text in zip(words, disassemble(args.nvdisasm, words), strict=True):
        print(f"{word:016x} {text}")


if __name__ == "__main__":
    main()
