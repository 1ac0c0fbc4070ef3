"""The examples, the tutorial's program, and the script that takes code out of the manual."""

import sys
from pathlib import Path

import pytest
from harness import BUILD

EXAMPLES = BUILD / "fixtures/examples"
RING = EXAMPLES / "ring_all_reduce"
EXTRACT = Path(__file__).parents[3] / "fixtures/examples/extract_code.py"

on_each_backend = pytest.mark.parametrize("backend", (BUILD / "dtest-backends").read_text().split())


@on_each_backend
@pytest.mark.parametrize(("example", "cases"), [("first_test", 2), ("tensor_parallel", 3)])
def test_the_example_passes(shell, backend, example, cases):
    job = shell.mpirun(4, EXAMPLES / example, backend=backend)
    assert (job.code, job.statuses) == (0, ["passed"] * cases), job


@on_each_backend
def test_the_tutorial_passes(shell, backend):
    job = shell.mpirun(4, EXAMPLES / "tutorial", "--level", "smoke", backend=backend)
    assert job.code == 0 and job.statuses[:2] == ["passed"] * 2, job
    assert job.statuses.count("passed") > 100, job


@on_each_backend
def test_the_ring_passes_what_it_supports_and_skips_the_rest(shell, backend):
    sweep = ["--dtype", "float32", "--op", "sum,max", "--count", "0,1,2,1021,4097"]
    job = shell.mpirun(3, RING, *sweep, "--fail-on-skip", backend=backend)
    assert job.code == 1 and "the collective under test does not support it" in job.out, job
    assert [each["message"].split(",")[0] for each in job.failures] == ["never tested: --op max"], job
    outcomes = {("op=sum" in case["id"], case["status"]) for case in job.results["cases"][:-1]}
    assert outcomes == {(True, "passed"), (False, "skipped")}, job


@on_each_backend
def test_the_race_is_caught_and_explained(shell, backend):
    sweep = ["--dtype", "float32", "--op", "sum", "--count", "3,1021,4097"]
    job = shell.mpirun(3, RING, "--suite", "racy", *sweep, backend=backend)
    assert job.code == 1 and "the output was never written" in job.out, job
    assert {failure["kind"] for failure in job.failures} == {"wrong_data"}, job
    assert all("ranks=3" in failure["rerun"] for failure in job.failures), job


@pytest.mark.parametrize(
    ("block", "complaint"),
    [
        ("```c++\nint i;\n```", "mark this"),
        ("```\nint i;\n```", "mark this"),
        ("```cpp\nint i;", "never ends"),
    ],
)
def test_no_block_of_the_manual_is_left_out(shell, block, complaint):
    (shell.folder / "page.md").write_text(f"# Title\n{block}\n")
    job = shell.run(sys.executable, EXTRACT, "page.cpp", "page.md")
    assert job.code == 1 and job.err.startswith("page.md:2: ") and complaint in job.err, job
