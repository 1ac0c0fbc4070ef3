"""Checks the direction of includes: a layer may include only the layers that its CMake target uses.

Usage: check_includes.py ROOT
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

SOURCES = {".cpp", ".hpp", ".cu"}
VENDOR = re.compile(r"cuda|nccl|cupti|nvtx")


def layers_of(cmake: str) -> dict[str, set[str]]:
    """For each layer, itself and all that it uses. One that is declared later does not count."""
    layers: dict[str, set[str]] = {}
    for name, uses in re.findall(r"^dtest_layer\((\w+)[^)]*?USES([^)]*)\)", cmake, re.MULTILINE):
        layers[name] = {name}.union(*(layers.get(used, ()) for used in re.findall(r"dtest_(\w+)", uses)))
    return layers


def complaint(path: Path, header: str, layers: dict[str, set[str]], of_fixtures: set[str]) -> str:
    """`path` is relative to the root. Empty if it may include the header."""
    layer = next((name for name in layers if header.startswith(f"{name}/")), "")
    if path.parts[0] == "framework" and header in of_fixtures and path.name != "dtest.hpp":
        return "the framework cannot use the fixtures"
    if path.parts[:2] == ("framework", "src"):
        own = path.parts[2]
        return f"{own} does not use {layer}" if layer and layer not in layers.get(own, ()) else ""
    if path.parts[1] == "include" and VENDOR.match(header) and path.name != "cuda.hpp":
        return "CUDA and NCCL belong in <dtest/cuda.hpp>"
    if path.parts[0] == "suites" or path.parts[1] in ("include", "examples"):
        return "only the public headers are for use here" if layer else ""
    return ""


def complaints(root: Path) -> Iterator[str]:
    layers = layers_of((root / "framework/CMakeLists.txt").read_text())
    of_fixtures = {f"dtest/{path.name}" for path in (root / "fixtures/include/dtest").glob("*")}
    for folder in ("framework/src", "framework/include", "fixtures", "suites"):
        for path in sorted(each for each in (root / folder).rglob("*") if each.suffix in SOURCES):
            for number, line in enumerate(path.read_text().splitlines(), 1):
                found = re.match(r'\s*#\s*include\s*["<](?:\.\./)*(?:src/)?([^">]+)', line)
                if found and (why := complaint(path.relative_to(root), found[1], layers, of_fixtures)):
                    yield f"{path.relative_to(root)}:{number}: {found[1]}: {why}"


if __name__ == "__main__":
    sys.exit("\n".join(complaints(Path(sys.argv[1]))) or 0)
