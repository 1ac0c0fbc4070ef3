"""The check of the direction of includes, on a small tree of its own."""

import sys
from pathlib import Path

import pytest

CHECK = Path(__file__).parents[3] / "ci/check_includes.py"
TREE = {
    "framework/CMakeLists.txt": "dtest_library(base FOLDERS core backend\n USES fmt)\n"
    "dtest_library(rest FOLDERS top side commands USES dtest_base)\n",
    "fixtures/include/dtest/checks.hpp": "",
}


@pytest.mark.parametrize(
    ("path", "header", "word"),
    [
        ("framework/src/top/a.cpp", '"core/a.hpp"', ""),
        ("framework/src/commands/a/a.cpp", '"commands/a/b.hpp"', ""),
        ("framework/src/commands/a/a.cpp", '"commands/b/b.hpp"', "no command includes another"),
        ("framework/src/top/a.cpp", '"backend/nccl/a.hpp"', "know NCCL"),
        ("fixtures/a.cpp", '"top/a.hpp"', "public headers"),
        ("framework/include/dtest/cuda.hpp", "<nccl.h>", ""),
        ("framework/src/core/deep/a.hpp", '"../../top/a.hpp"', "core does not use top"),
        ("framework/src/top/a.cu", '"side/a.hpp"', "top does not use side"),
        ("framework/src/top/a.cpp", "<dtest/checks.hpp>", "fixtures"),
        ("framework/include/dtest/a.hpp", '"core/a.hpp"', "public headers"),
        ("framework/include/dtest/a.hpp", "<nccl.h>", "cuda.hpp"),
        ("suites/a.cpp", '"core/a.hpp"', "public headers"),
    ],
)
def test_direction(shell, path, header, word):
    for name, text in (TREE | {path: f"// a\n#include {header}\n"}).items():
        (shell.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (shell.folder / name).write_text(text)
    job = shell.run(sys.executable, CHECK, ".")
    assert (job.code, f"{path}:2: " in job.err) == ((1, True) if word else (0, False)) and word in job.err, (
        job
    )


@pytest.mark.parametrize("lines,code", [(1600, 0), (1601, 1)])
def test_a_folder_has_a_greatest_size(shell, lines, code):
    files = {f"framework/src/top/{name}": "\n" * lines for name in ("a.cpp", "b.hpp", "deep/c.cpp")}
    for name, text in (TREE | files).items():
        (shell.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (shell.folder / name).write_text(text)
    job = shell.run(sys.executable, CHECK, ".")
    assert job.code == code and ("framework/src/top: 3202 lines" in job.err) == bool(code), job
