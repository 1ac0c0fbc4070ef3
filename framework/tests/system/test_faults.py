"""Every fault ends by itself under bare mpirun, names the rank, and leaves whole reports."""

import itertools
import re
import signal

import pytest
from harness import BACKENDS, FAULTS, IS_MPICH, fault

TIMEOUT = 2

RELEASED = {
    "require": ("assertion", "REQUIRE("),
    "fail": ("assertion", "planted"),
    "throw": ("exception", "threw "),
    "skipped": ("mismatch", "called all_reduce(int32, sum, 8) at faults.cpp:"),
    "other": ("mismatch", "called barrier() at faults.cpp:"),
    "count": ("mismatch", "all_reduce(int32, sum, 9)"),
    "dtype": ("mismatch", "all_reduce(uint32, sum, 8)"),
    "op": ("mismatch", "all_reduce(int32, max, 8)"),
}
FATAL = {
    "loop": ("hang", "spin_forever at faults.cpp:"),
    "sleep": ("hang", "in the test's own code"),
    "own_loop": ("hang", "own call of MPI_Allreduce"),
    "own_skipped": ("hang", "own call of MPI_Allreduce"),
    "own_other": ("hang", "own call of MPI_Bcast"),
    "own_require": ("hang", "own call of MPI_Allreduce"),
    "stop": ("hang", "stopped, frozen or cut off"),
    "segfault": ("crash", "SIGSEGV"),
    "own_segfault": ("crash", "SIGSEGV"),
    "overflow": ("crash", "SIGSEGV"),
    "abort": ("crash", "SIGABRT"),
    "terminate": ("crash", "SIGABRT"),
    "exit": ("crash", "exit(0)"),
    "mpi_abort": ("crash", "MPI_Abort(0)"),
    "finalize": ("crash", "called MPI_Finalize"),
    "kill": ("lost", "vanished"),
    "_exit": ("crash", "exit(0)"),
    "term": ("lost", "SIGTERM"),
}
# MPICH kills every rank within milliseconds of the first one's end.
UNHEARD = {"kill"} if IS_MPICH else set()
# So it may also report a rank that it killed on its way to exit code 3.
CUT_SHORT = {3, 9, 11} if IS_MPICH else {3}


def spread(names):
    """Each fault on rank 0, on another rank, and on NCCL, and in the three places by turns."""
    places = itertools.cycle(["body", "constructor", "destructor"])
    for number, name in enumerate(names):
        for backend, rank in [("mpi", 2), ("mpi", 0), ("nccl", 3 * (number % 2))]:
            place = next(places)
            if backend in BACKENDS:
                yield name, backend, rank, place
        next(places)


def finish_reports(shell, job, name, rank):
    """Where rank 0 could not, `dtest report` does."""
    if name in UNHEARD or (rank == 0 and name in ("kill", "stop")):
        assert name in UNHEARD or job.err.count("dtest: rank 0 ") == 1, job
        assert shell.run(FAULTS, "report", "results").code == 3


@pytest.mark.parametrize("name,backend,rank,place", list(spread(RELEASED)))
def test_peers_are_released_and_the_next_case_runs(shell, name, backend, rank, place):
    # Without a deadline, only a release can end this run.
    job = shell.mpirun(
        4, FAULTS, "--suite", "table", "--timeout", 0, backend=backend, env=fault(name, rank, place)
    )
    assert (job.code, job.statuses) == (1, ["passed", "failed", "passed"]), job
    kind, words = RELEASED[name]
    (failure,) = job.failures
    # After the constructor's all-reduce, an assertion may have failed on another rank's data.
    culprits = [] if kind == "assertion" and place != "constructor" else [rank]
    assert (failure["kind"], failure["culprits"]) == (kind, culprits) and rank in failure["seen_by"], job
    assert words in failure["message"]


@pytest.mark.parametrize("name,backend,rank,place", list(spread(FATAL)))
def test_a_fatal_fault_ends_the_run(shell, name, backend, rank, place):
    job = shell.mpirun(
        4, FAULTS, "--suite", "table", "--timeout", TIMEOUT, backend=backend, env=fault(name, rank, place)
    )
    assert job.code in CUT_SHORT or (job.code != 0 and name in ("kill", "stop")), job
    finish_reports(shell, job, name, rank)
    assert job.statuses == ["passed", "failed", "not_run"], job
    kind, words = FATAL[name]
    failure = job.failures[0]
    assert failure["kind"] == kind, job
    assert {culprit for each in job.failures for culprit in each["culprits"]} <= {rank}, job
    if name not in UNHEARD:
        assert failure["culprits"] == [rank] and words in failure["message"], job
    assert job.case("table/faulty")["seconds"] < TIMEOUT + 5


def test_an_error_of_mpi_is_reported_and_convicts_nobody(shell):
    job = shell.mpirun(4, FAULTS, "--suite", "table", env=fault("own_error", 1))
    assert job.code in CUT_SHORT and (job.failures[0]["seen_by"], job.failures[0]["culprits"]) == ([1], []), (
        job
    )
    # MPICH 5 leaves no frame of the function on the stack, and names it in its own text.
    assert re.search(r"MPI_Send(\(.*\))? failed(:|\n).*[Ii]nvalid rank", job.failures[0]["message"]), job


def test_a_long_stack_ends_with_the_tests_own_code(shell):
    arguments = ["--suite", "table", "--timeout", TIMEOUT, "--mode", "nonblocking"]
    job = shell.mpirun(2, FAULTS, *arguments, env=fault("loop", 1, "MPI_Iallreduce"))
    message = job.failures[0]["message"]
    assert "spin_forever" in message and "faults::take_part" in message and " more)" in message, job


def test_a_crash_of_every_rank_convicts_nobody(shell):
    job = shell.mpirun(4, FAULTS, "--suite", "table", env=fault("segfault", "all"))
    assert job.code in CUT_SHORT and (job.failures[0]["seen_by"], job.failures[0]["culprits"]) == (
        [0, 1, 2, 3],
        [],
    ), job


@pytest.mark.parametrize("rank", [0, 2])
def test_a_library_error_on_one_rank_releases_peers_inside_the_call(shell, rank):
    arguments = ["--suite", "table", "--timeout", 0, "--mode", "nonblocking"]
    job = shell.mpirun(4, FAULTS, *arguments, env=fault("error", rank, "MPI_Iallreduce"))
    assert (job.code, job.statuses) == (1, ["passed", "failed", "passed"]), job
    assert [(each["kind"], each["culprits"]) for each in job.failures] == [("exception", [rank])]


@pytest.mark.parametrize("at", ["MPI_Comm_dup", "MPI_Comm_free", "MPI_Finalize"])
@pytest.mark.parametrize("name,rank", [("loop", 2), ("segfault", 0), ("kill", 3), ("stop", 1)])
def test_a_fault_at_start_up_or_shutdown(shell, name, rank, at):
    job = shell.start(4, FAULTS, "--suite", "table", "--timeout", TIMEOUT, env=fault(name, rank, at))
    assert (job.wait_for_ranks() if at == "MPI_Finalize" else job.wait()).code != 0, job
    finish_reports(shell, job, name, rank)
    others, stage = ("not_run", "start-up") if at == "MPI_Comm_dup" else ("passed", "shutdown")
    assert job.statuses == [others] * 3 + ["failed"], job
    (failure,) = job.case(f"dtest/{stage}")["failures"]
    assert failure["kind"] == FATAL[name][0], job
    if name == "loop" and at != "MPI_Comm_free":
        # Every rank is inside the same call, which convicts none, but the odd one's stack is shown.
        assert (
            failure["culprits"] == [] and f"rank {rank}:\n    faults::spin_forever" in failure["message"]
        ), job
    else:
        assert failure["culprits"] in ([[rank], []] if name in UNHEARD else [[rank]]), job


def test_a_communicator_that_cannot_start_is_an_error_of_set_up(shell):
    job = shell.mpirun(4, FAULTS, "--suite", "table", "--timeout", 0, env=fault("error", 1, "MPI_Comm_dup"))
    assert (job.code, job.failures[0]["culprits"]) == (2, [1]), job


@pytest.mark.parametrize("backend", BACKENDS)
def test_subcases(shell, backend):
    job = shell.mpirun(4, FAULTS, "--suite", "subcases", "--timeout", 0, backend=backend)
    assert (job.code, job.statuses) == (1, ["failed"] * 5 + ["passed"] * 2), job
    assert [(each["kind"], each["culprits"]) for each in job.failures] == [
        ("assertion", [2]),
        ("mismatch", [1]),
        ("mismatch", [3]),
        ("exception", [0]),
        ("assertion", [1]),
    ]
    assert "later subcases did not run" in job.failures[0]["message"]
    assert (
        "in subcase left" in job.failures[1]["message"] and "in subcase right" in job.failures[1]["message"]
    )


@pytest.mark.parametrize("launch", [False, True])
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_keeps_everything_so_far_and_resumes(shell, number, launch):
    job = shell.start(4, FAULTS, "--suite", "endless", launch=launch)
    assert job.wait_for("looping"), job
    job.process.send_signal(number)
    job.wait(20)
    # MPICH's launcher can exit 0 after a signal, whatever its ranks exit with.
    assert job.code != 0 or (IS_MPICH and not launch), job
    assert job.statuses == ["passed", "failed", "not_run"], job
    assert [(each["kind"], each["culprits"]) for each in job.failures] == [("lost", []), ("assertion", [1])]
    again = shell.mpirun(4, FAULTS, "--suite", "endless", "--resume", env={"GO_ON": 1})
    assert (again.code, again.statuses) == (1, ["passed", "failed", "passed"]), again
    assert [each["kind"] for each in again.failures] == ["assertion"]


def test_a_test_has_a_deadline_of_its_own(shell):
    job = shell.mpirun(4, FAULTS, "--suite", "endless", env={"OWN_TIMEOUT": 1})
    assert job.code in CUT_SHORT and (job.failures[0]["kind"], job.failures[0]["culprits"]) == ("hang", []), (
        job
    )
    assert "still making calls" in job.failures[0]["message"]


@pytest.mark.parametrize("arguments", [[], ["--control-address", "off"]])
def test_a_slow_healthy_run_raises_no_alarm(shell, arguments):
    # The run lasts several timeouts, most ranks sit out for more than one, and the last case has its own.
    job = shell.mpirun(4, FAULTS, "--suite", "slow", "--timeout", 1.5, *arguments, env={"SLEEP": 5})
    assert job.code == 0, job


def test_64_ranks_raise_no_alarm(shell):
    job = shell.mpirun(64, FAULTS, "--suite", "table,slow", "--timeout", 10, seconds=300)
    assert job.code == 0 and "warning" not in job.err, job


@pytest.mark.parametrize("name,rank", [("loop", 2), ("stop", 0), ("segfault", 1)])
def test_without_the_side_channel_each_rank_keeps_its_own_deadline(shell, name, rank):
    job = shell.mpirun(
        4, FAULTS, "--suite", "table", "--timeout", 1, "--control-address", "off", env=fault(name, rank)
    )
    assert job.code != 0, job
    report = shell.run(FAULTS, "report", "results")
    assert (report.code, report.statuses) == (3, ["passed", "failed", "not_run"]), job
    assert set(report.failures[0]["culprits"]) <= {rank}


def test_a_rank_that_cannot_reach_rank_0_gets_a_warning_and_no_blame(shell):
    job = shell.mpirun(4, FAULTS, "--suite", "table", env={"FIREWALL": 1})
    assert job.code == 0 and "warning: rank 1 cannot reach rank 0" in job.err, job
    job = shell.mpirun(4, FAULTS, "--suite", "table", "--timeout", 2, env={"FIREWALL": 1} | fault("loop", 2))
    assert job.code in CUT_SHORT and job.statuses == ["passed", "failed", "not_run"], job
    assert job.failures[0]["culprits"] == [] and "has no side channel" in job.failures[0]["message"]


def test_a_hang_before_mpi_is_up_replaces_the_earlier_reports(shell):
    assert shell.mpirun(2, FAULTS, "--suite", "table", env=fault("chdir", 0)).statuses == ["passed"] * 3
    job = shell.start(2, FAULTS, "--suite", "table", "--timeout", 1, env=fault("sleep", 1, "load"))
    assert job.wait_for_ranks().code != 0 and (job.statuses, job.failures[0]["kind"]) == (
        ["failed"],
        "hang",
    ), job


def test_a_hang_at_exit_ends_the_run_and_loses_no_result(shell):
    job = shell.mpirun(2, FAULTS, "--suite", "table", "--timeout", 1, env=fault("sleep", 1, "exit"))
    assert job.code in CUT_SHORT and job.statuses == ["passed"] * 3 + ["failed"], job
    assert (job.failures[0]["kind"], job.failures[0]["culprits"]) == ("hang", [1]), job


def test_a_rank_alone_cannot_exit_0_in_mid_run(shell):
    assert shell.run(FAULTS, "--backend", "mpi", "--suite", "table", env=fault("_exit", 0)).code == 3
