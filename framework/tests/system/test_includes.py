"""The check of the direction of includes, on a small tree of its own."""

import sys
from pathlib import Path

import pytest

CHECK = Path(__file__).parents[3] / "ci/check_includes.py"
TREE = {
    "framework/CMakeLists.txt": "dtest_layer(core\n SOURCES a USES fmt)\ndtest_layer(side USES dtest_core)\n"
    "dtest_layer(middle USES dtest_core)\ndtest_layer(top USES dtest_middle)\n",
    "fixtures/include/dtest/checks.hpp": "",
}


@pytest.mark.parametrize(
    ("path", "header", "word"),
    [
        ("framework/src/top/a.cpp", '"core/a.hpp"', ""),
        ("fixtures/a.cpp", '"top/a.hpp"', ""),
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
