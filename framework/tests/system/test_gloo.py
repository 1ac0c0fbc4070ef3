"""The suites, and a few faults, on Gloo."""

import re

import pytest
from harness import DTEST, FAULTS, assert_refused, fault
from reproducers import compile_program, reproduce, run_program

EMPTY_ALL_GATHER = ["--case", "allgather/exact", "--count", 0, "--dtype", "float32"]

NOT_IN_GLOO = {"memory", "kernels", "onesided", "lifecycle", "clique", "scan"}


def run(shell, ranks, *arguments, program=DTEST, **options):
    return shell.mpirun(ranks, program, *arguments, backend="gloo", **options)


def is_the_race_of_reduce_scatter(failure):
    """It overwrites data that the socket could not take at once: see docs/reference/defects.md."""
    call = re.search(r"reduce_scatter(?:_v)?\([a-z]+(\d+)\w*, \w+, (\d+)\)", failure["message"])
    return failure["kind"] == "wrong_data" and call is not None and int(call[1]) // 8 * int(call[2]) > 16384


def passed_suites(job):
    assert job.results["backend"]["name"] == "gloo", job
    assert job.code == 0 or (job.code == 1 and all(map(is_the_race_of_reduce_scatter, job.failures))), job
    assert job.statuses.count("failed") <= 10, job
    return {case["suite"] for case in job.results["cases"] if case["status"] == "passed"}


@pytest.mark.parametrize("ranks", [1, 2, 8])
def test_every_suite_passes(shell, ranks):
    job = run(shell, ranks, "--level", "smoke", seconds=300)
    assert passed_suites(job) == {case["suite"] for case in job.results["cases"]} - NOT_IN_GLOO, job


def test_a_slice_of_the_standard_level_passes(shell):
    job = run(shell, 3, "--dtype", "int8,bfloat16,float64", "--count", "1,13,4097", "--ranks", 3)
    assert {"allreduce", "reduce", "reducescatter", "alltoall", "sendrecv"} <= passed_suites(job)


def test_every_algorithm_passes_on_four_ranks(shell):
    job = run(shell, 4, "--level", "smoke", "--count", 1021, "--dtype", "float32", "--algo", "all")
    assert "allreduce" in passed_suites(job)
    passed = {case["id"].partition("algo=")[2] for case in job.results["cases"] if case["status"] == "passed"}
    assert passed >= {
        "ring",
        "bcube",
        "allreduce_ring",
        "allreduce_bcube",
        "allgather_ring",
        "broadcast_one_to_all",
    }


def test_an_algorithm_of_another_collective_is_no_pass(shell):
    assert run(shell, 2, "--suite", "broadcast", "--level", "smoke", "--algo", "bcube").code != 0


def test_the_class_bcube_is_wrong_on_six_ranks_and_not_made_for_three(shell):
    cases = [f"--case=allreduce/exact/dtype=int32,op=sum,count=64,ranks={ranks}" for ranks in (6, 3)]
    job = run(shell, 6, *cases, "--algo", "bcube,AllreduceBcube", "--experiment-time", 0)
    assert job.statuses[:4] == ["passed", "passed", "failed", "skipped"], job


def test_float16_meets_its_known_defect(shell):
    case = ["--case", "allreduce/exact/dtype=float16,op=sum,count=1048576,ranks=2", "--experiment-time", 0]
    job = run(shell, 2, *case)
    assert job.statuses == ["known"] and "pytorch/issues/152300" in job.out, job
    assert run(shell, 2, *case, "--strict").statuses == ["failed"]


def test_an_empty_share_of_a_reduce_scatter_hangs_only_under_strict(shell):
    case = ["--case", "reducescatter/uneven/dtype=float32,op=sum,count=1022,ranks=4", "--timeout", 3]
    job = run(shell, 4, *case)
    assert job.statuses[0] == "skipped" and "empty share" in job.out, job
    assert run(shell, 4, *case, "--strict").failures[0]["kind"] == "hang"


def test_only_the_shares_that_hang_are_skipped(shell):
    job = run(
        shell,
        6,
        "--case=reducescatter/uneven",
        "--dtype=float32",
        "--op=sum",
        "--ranks=3,4,5,6",
        "--count=1,13,1021,1022",
    )
    assert job.code == 0 and "skipped" in job.statuses, job
    passed = {
        case["id"].partition("ranks=")[2][0] for case in job.results["cases"] if case["status"] == "passed"
    }
    assert passed == set("3456"), job


def test_a_program_tells_a_failed_set_up_from_its_crash(shell):
    assert run(shell, 2, *EMPTY_ALL_GATHER, "--ranks=2", "--strict").code != 0
    assert reproduce(shell, 2, {}, "shown.cpp").code == 0
    compile_program(shell, "shown.cpp", "gloo")
    assert run_program(shell, 2).code == 1
    job = run_program(shell, 2, {"GLOO_SOCKET_IFNAME": "nosuch0"})
    assert job.code == 2 and "the set-up fails" in job.err, job


def test_a_small_reduce_scatter_does_not_make_a_later_call_look_like_a_hang(shell):
    small = "--case=reducescatter/exact/dtype=int32,op=sum,count=2000,ranks=3"
    large = "--case=scatter/exact/dtype=int32,count=16777217,root=1,ranks=3"
    job = run(shell, 3, small, large, "--timeout=20")
    assert job.statuses == ["passed", "passed"], job


def test_the_known_crash_is_skipped_with_its_reason(shell):
    job = run(shell, 2, *EMPTY_ALL_GATHER, "--ranks", "1,2")
    assert job.code == 1 and "never tested: --ranks 2" in job.failures[0]["message"], job
    for case in job.results["cases"][:-1]:
        assert case["status"] == ("passed" if "ranks=1" in case["id"] else "skipped"), job
    assert "pytorch/issues/85234" in job.out


def test_the_known_crash_happens_under_strict(shell):
    job = run(shell, 2, *EMPTY_ALL_GATHER, "--ranks", 2, "--strict")
    assert job.code == 3, job
    assert job.failures[0]["kind"] == "crash", job
    assert "SIGFPE" in job.failures[0]["message"]


def test_a_rank_that_throws_releases_its_peers(shell):
    # Without a deadline, only a release can end this run.
    job = run(shell, 3, "--suite", "table", "--timeout", 0, program=FAULTS, env=fault("throw", 1))
    assert (job.code, job.statuses) == (1, ["passed", "failed", "passed"]), job
    assert [(each["kind"], each["culprits"]) for each in job.failures] == [("exception", [1])], job


def test_peers_inside_a_call_are_released_and_not_blamed(shell):
    job = run(shell, 4, "--suite", "ungated", "--timeout", 0, program=FAULTS, env=fault("throw", 1))
    assert (job.code, job.statuses) == (1, ["failed", "failed", "passed"]), job
    assert [(each["kind"], each["culprits"]) for each in job.failures] == [("exception", [1])] * 2, job


@pytest.mark.parametrize("suite", ["table", "ungated"])
def test_a_killed_rank_is_named(shell, suite):
    job = shell.start(3, FAULTS, "--suite", suite, backend="gloo", env=fault("kill", 2)).wait_for_ranks()
    assert job.code != 0, job
    assert [(each["kind"], each["culprits"]) for each in job.failures] == [("lost", [2])], job


def test_an_unknown_interface_is_refused(shell):
    job = run(shell, 2, "--suite", "barrier", env={"GLOO_SOCKET_IFNAME": "absent0"})
    assert_refused(job, "GLOO_SOCKET_IFNAME", "absent0")
