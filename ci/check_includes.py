"""Checks the layout: the direction of includes, and the size of each folder under framework/src.

Usage: check_includes.py ROOT
"""

import re
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

SOURCES = {".cpp", ".hpp", ".cu"}
VENDOR = re.compile(r"cuda|nccl|cupti|nvtx")
MOST_LINES = 3200


def layers_of(cmake: str) -> list[str]:
    """The folders in the order in which the libraries name them."""
    lists = re.findall(r"^dtest_library\(\w+\s+FOLDERS((?:\s+[a-z_]+)+)", cmake, re.MULTILINE)
    return " ".join(lists).split()


def source_complaint(own: tuple[str, ...], header: tuple[str, ...], layers: list[str]) -> str:
    """Both are paths under framework/src, and the header is in one of `layers`."""
    if own[0] not in layers or layers.index(header[0]) > layers.index(own[0]):
        return f"{own[0]} does not use {header[0]}"
    if own[0] == header[0] == "commands" and len(header) > 2 and header[1] != own[1]:
        return "no command includes another"
    if header[:2] == ("backend", "nccl") and own[0] != "backend" and own[:2] != ("commands", "doctor"):
        return "only the backends and doctor know NCCL"
    return ""


def complaint(path: Path, header: str, layers: list[str], of_fixtures: set[str]) -> str:
    """`path` is relative to the root. Empty if it may include the header."""
    is_private = Path(header).parts[0] in layers and header != "doctest/doctest.h"
    if path.parts[0] == "framework" and header in of_fixtures and path.name != "dtest.hpp":
        return "the framework cannot use the fixtures"
    if path.parts[:2] == ("framework", "src"):
        return source_complaint(path.parts[2:], Path(header).parts, layers) if is_private else ""
    if path.parts[1] == "include" and VENDOR.match(header) and path.name != "cuda.hpp":
        return "CUDA and NCCL belong in <dtest/cuda.hpp>"
    return "only the public headers are for use here" if is_private else ""


def complaints(root: Path) -> Iterator[str]:
    layers = layers_of((root / "framework/CMakeLists.txt").read_text())
    of_fixtures = {f"dtest/{path.name}" for path in (root / "fixtures/include/dtest").glob("*")}
    sizes: Counter[Path] = Counter()
    for folder in ("framework/src", "framework/include", "fixtures", "suites"):
        for path in sorted(each for each in (root / folder).rglob("*") if each.suffix in SOURCES):
            for number, line in enumerate(path.read_text().splitlines(), 1):
                sizes[path.parent.relative_to(root)] += 1
                found = re.match(r'\s*#\s*include\s*["<](?:\.\./)*(?:src/)?([^">]+)', line)
                if found and (why := complaint(path.relative_to(root), found[1], layers, of_fixtures)):
                    yield f"{path.relative_to(root)}:{number}: {found[1]}: {why}"
    for parent, lines in sizes.items():
        if lines > MOST_LINES:
            yield f"{parent}: {lines} lines of its own, and the limit is {MOST_LINES}; split it by job"


if __name__ == "__main__":
    sys.exit("\n".join(complaints(Path(sys.argv[1]))) or 0)
