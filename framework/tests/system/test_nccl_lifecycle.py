"""Ranks that end a communicator at different times, on versions of NCCL in which they wait for each other."""

import pytest
from harness import BUILD, FAULTS

LIFECYCLE = BUILD / "tests/lifecycle"

# In each, an abort waits for the other ranks of its host. From 2.31.2 a finalize has a barrier too.
WAITING = [
    ({"STANDIN_NCCL_VERSION": 22809, "NCCL_CUMEM_HOST_ENABLE": 0}, "nonblocking"),
    ({"STANDIN_NCCL_VERSION": 23207}, "blocking"),
]


@pytest.mark.parametrize("env,mode", WAITING)
def test_no_ending_of_a_communicator_hangs(shell, env, mode):
    job = shell.mpirun(4, LIFECYCLE, "--mode", mode, "--timeout", 20, backend="nccl", env=env)
    assert job.code == 1 and set(job.statuses[1::2]) == {"passed"}, job
    assert job.statuses[::2] == ["failed", "failed", "failed", "passed", "passed", "skipped"], job
    assert [(each["kind"], each["culprits"]) for each in job.failures] == [("exception", [2])] * 3, job


@pytest.mark.parametrize("env,mode", WAITING)
@pytest.mark.parametrize(
    "kind,code,failure,after",
    [
        ("enqueue_error", 1, "exception", "passed"),
        ("async_error", 1, "exception", "passed"),
        ("stuck_stream", 3, "hang", "not_run"),
    ],
)
def test_a_fault_in_a_call_keeps_its_culprit(shell, env, mode, kind, code, failure, after):
    arguments = ["--suite", "table", "--mode", mode, "--timeout", 4]
    env = env | {"STANDIN_FAULT": f"{kind},rank=2,call=3"}
    job = shell.mpirun(4, FAULTS, *arguments, backend="nccl", env=env)
    assert (job.code, job.statuses) == (code, ["passed", "failed", after]), job
    assert (job.failures[0]["kind"], job.failures[0]["culprits"]) == (failure, [2]), job
