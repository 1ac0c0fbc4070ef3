"""The examples, the tutorial's program, and the script that takes code out of the manual."""

import sys
from pathlib import Path

import pytest
from harness import BACKENDS, BUILD, assert_refused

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
def test_the_ring_passes_what_it_supports(shell, backend):
    job = shell.mpirun(3, RING, "--count", "0,1,2,1021,4097", backend=backend)
    assert job.code == 0 and set(job.statuses) == {"passed"}, job


def test_what_the_ring_does_not_support_cannot_be_asked_for(shell):
    assert_refused(shell.mpirun(3, RING, "--op", "sum,max"), "--op max has no case")


@on_each_backend
def test_the_race_is_caught_and_explained(shell, backend):
    sweep = ["--dtype", "float32", "--op", "sum", "--count", "3,1021,4097"]
    job = shell.mpirun(3, RING, "--suite", "racy", *sweep, backend=backend)
    assert job.code == 1 and "the output was never written" in job.out, job
    assert {failure["kind"] for failure in job.failures} == {"wrong_data"}, job
    assert all("ranks=3" in failure["rerun"] for failure in job.failures), job


@pytest.mark.parametrize(
    ("example", "backend"),
    [("one_shot_all_reduce", "mpi"), ("quantised_all_reduce", "mpi")]
    + [(example, backend) for example in ("fused_norm", "dispatch_combine") for backend in BACKENDS],
)
def test_the_custom_collective_passes(shell, example, backend):
    job = shell.mpirun(3, EXAMPLES / example, backend=backend)
    assert job.code == 0 and set(job.statuses) == {"passed"}, job


@pytest.mark.parametrize(
    ("example", "flaw", "words"),
    [
        ("one_shot_all_reduce", "frozen_size", "frozen_size/one shot/graphs"),
        ("one_shot_all_reduce", "frozen_stage", "frozen_stage/one shot/graphs"),
        ("one_shot_all_reduce", "two_stages", "inside a kernel at one_shot_all_reduce.cpp"),
        ("one_shot_all_reduce", "unordered", "unordered/one shot/two streams"),
        ("one_shot_all_reduce", "subnormal_as_zero", "subnormal_as_zero/one shot/special"),
        ("quantised_all_reduce", "via_float16", "(zeros in "),
        ("quantised_all_reduce", "seven_bits", "(lost precision in "),
        ("fused_norm", "squares_in_bfloat16", "(lost precision in "),
        ("fused_norm", "last_rank_left_out", "the contribution of the group's rank 2 is missing"),
        ("dispatch_combine", "rare_row", "which has 8 tokens, lacks the result of expert"),
        ("dispatch_combine", "idle_rank", "and that rank sends 0"),
        ("dispatch_combine", "small_capacity", "never reached expert"),
    ],
)
def test_its_flaw_is_caught_and_described(shell, example, flaw, words):
    options = ["--suite", flaw, "--experiment-time", 0]
    # These flaws can end in a poll that never returns.
    options += ["--timeout", 8] if example == "one_shot_all_reduce" else []
    job = shell.start(3, EXAMPLES / example, *options).wait_for_ranks()
    assert job.code in (1, 3) and words in job.out, job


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
