"""Runs clang-tidy on the given .cpp files, with the flags of a build.

Most of clang-tidy's time on one file goes to parsing the headers of libraries. So the files that share their
target and flags are checked as one text. They are pasted, not included, as some checks look at the
main file alone. Where that finds anything, the files are checked again one by one, and those findings count.

Usage: tidy.py BUILD_FOLDER JOBS FILE...
"""

import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

TIDY = ["clang-tidy-22", "--quiet", "--config-file=.clang-tidy", "--extra-arg=-Wno-unknown-warning-option"]
# doctest names its functions with __COUNTER__, which -Wpedantic takes for an extension.
TIDY += ["--extra-arg=-Wno-c2y-extensions"]
# A macro's end makes readability-duplicate-include forget the includes above it.
SEAM = "\n#define DTEST_TIDY_SEAM\n#undef DTEST_TIDY_SEAM\n"
# The syntax tree is large, and huge pages make it quicker to walk.
ENVIRONMENT = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1", **os.environ}
# A file that differs from its neighbours only in these can join them.
FOR_CODE_ALONE = ("-O0", "-Og", "-O1", "-O2", "-O3", "-fno-trapping-math")

Flags = tuple[str, ...]


class Group(NamedTuple):
    target: str
    flags: Flags


def groups_by_file(build: Path) -> dict[Path, Group]:
    found = {}
    for unit in json.loads((build / "compile_commands.json").read_text()):
        file, words = Path(unit["file"]), shlex.split(unit["command"])
        output = words.index("-o")
        flags = tuple(word for word in words[1:output] if word not in FOR_CODE_ALONE)
        is_unity = file.parent.name == "Unity"
        for member in re.findall(r'#include "(.+)"', file.read_text()) if is_unity else [file]:
            found[Path(member)] = Group(words[output + 1].partition(".dir/")[0], flags)
    return found


def findings(*arguments: str | Path) -> str:
    """What clang-tidy printed, if it failed."""
    done = subprocess.run(
        [*TIDY, *arguments], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, env=ENVIRONMENT, check=False
    )
    return done.stdout.decode(errors="replace") + "\n" if done.returncode != 0 else ""


def findings_together(files: list[Path], flags: Flags) -> str:
    with tempfile.TemporaryDirectory() as folder:
        pasted = Path(folder) / "pasted.cpp"
        texts = [file.read_bytes() for file in files]
        # This macro works only ahead of the first include of doctest.
        texts.sort(key=lambda text: b"DOCTEST_CONFIG_IMPLEMENT" not in text)
        pasted.write_bytes(SEAM.encode().join(texts))
        # The build's own folders come first, or one file's folder could hide a header from another file.
        searched = [flag.removeprefix("-I") for flag in flags if flag.startswith("-I")]
        folders = [f"-iquote{each}" for each in [*searched, *sorted({file.parent for file in files})]]
        # No name shadows what another file keeps private. GCC checks each file for real shadows.
        return findings(pasted, "--", *folders, *flags, "-Wno-shadow")


def check(files: list[Path], flags: Flags) -> bool:
    together = findings_together(files, flags) if len(files) > 1 else None
    if together == "":
        return True
    passed = True
    for file in files:
        if text := findings(file, "--", *flags):
            print(f"{text}clang-tidy failed on {file}", flush=True)
            passed = False
    if passed and together:
        first = next((line for line in together.splitlines() if "error: " in line), together)
        print(
            f"note: the files of {os.path.commonpath(files)} pass only one by one, which is slow: {first}",
            flush=True,
        )
    return passed


def flags_of_neighbour(file: Path, known: dict[Path, Group]) -> Flags:
    """For a file that the build leaves out."""
    return known[max(known, key=lambda other: len(os.path.commonpath([file, other])))].flags


def main(build: Path, jobs: int, files: list[Path]) -> int:
    known = groups_by_file(build)
    groups: dict[Group, list[Path]] = defaultdict(list)
    for file in files:
        groups[known.get(file) or Group(str(file), flags_of_neighbour(file, known))].append(file)
    largest_first = sorted(groups, key=lambda key: -len(groups[key]))
    with ThreadPoolExecutor(jobs) as pool:
        passed = list(pool.map(lambda key: check(groups[key], key.flags), largest_first))
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), int(sys.argv[2]), [Path(name).resolve() for name in sys.argv[3:]]))
