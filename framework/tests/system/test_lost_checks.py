"""Every failed check counts, wherever it happens, and convicts a rank only with evidence."""

import pytest
from harness import BACKENDS, BUILD, DTEST, IS_MPICH, LOST_CHECKS, assert_refused


def verdicts(job):
    """The status and the culprits of each case, by its test's name."""
    return {
        case["test"]: (
            case["status"],
            sorted({rank for each in case["failures"] for rank in each["culprits"]}),
        )
        for case in job.results["cases"]
    }


def test_children_threads_and_destructors(shell):
    job = shell.mpirun(3, LOST_CHECKS, "--suite", "elsewhere")
    assert job.code == 1, job
    assert verdicts(job) == {
        "a child fails": ("failed", []),
        "a child leaves the test": ("failed", []),
        "a child passes": ("passed", []),
        "a destructor fails after a skip": ("failed", [1]),
        "a destructor checks a call that the skip drops": ("skipped", []),
        "starts a thread": ("passed", []),
        "may fail": ("passed", []),
        "its own thread may fail": ("known", []),
        "over its timeout": ("failed", []),
        "outside any case": ("failed", [1]),
    }, job


@pytest.mark.parametrize("suites", ["state,twins", "state"])
def test_a_suites_state(shell, suites):
    job = shell.mpirun(3, LOST_CHECKS, "--suite", suites)
    assert job.code == 1 and verdicts(job)["outside any case"] == ("failed", [1]), job
    assert "CHECK( rank != 1 ) failed" in job.case("dtest/outside any case")["failures"][0]["message"]


@pytest.mark.parametrize(
    ("how", "code", "kind"),
    [("check", 1, "assertion"), ("crash", 3, "crash"), ("exit", 3, "crash"), ("hang", 3, "hang")],
)
def test_a_static_destructor_is_in_the_reports(shell, how, code, kind):
    limit = ["--timeout", 3] if how == "hang" else []
    job = shell.mpirun(2, LOST_CHECKS, "--suite", "static", *limit, env={"AT_EXIT": how})
    assert job.code != 0 and job.results["exit_code"] == code and "PASSED" not in job.out, job
    assert [(each["kind"], each["culprits"]) for each in job.failures] == [(kind, [1])], job
    assert how != "check" or "failed: check != check" in job.out, job


def test_a_static_constructor(shell):
    job = shell.mpirun(2, LOST_CHECKS, "--suite", "fine", env={"CHECK_BEFORE_MAIN": 1})
    assert job.code == 1 and verdicts(job)["outside any case"] == ("failed", []), job
    for launch in ([], ["launch", "-np", 2]):
        job = shell.run(LOST_CHECKS, *launch, env={"MPI_BEFORE_MAIN": 1})
        assert_refused(job, "MPI_Init was called before main")


def test_no_subcase_is_left_out(shell):
    job = shell.mpirun(2, LOST_CHECKS, "--suite", "subcases")
    names = [
        "after a skip",
        "after a return",
        "after a helper's skip",
        "after a skip between two",
        "in a loop",
    ]
    for name in [*names, "a helper's after a return", "a lambda's after a return", "named by a buffer"]:
        (failure,) = job.case(f"subcases/{name}")["failures"]
        assert "in subcase fails" in failure["message"], job
    assert "cannot end the loop" in job.case("subcases/a break")["failures"][0]["message"]
    assert [each["site"] for each in job.case("subcases/not reached again")["failures"]] == [
        "subcase not entered"
    ]
    assert job.case("subcases/each runs once")["status"] == "skipped"
    assert (shell.folder / "entered").read_text().split() == ["a1", "a2", "a4", "b"]
    assert job.case("subcases/no pass without one")["status"] == "passed", job


@pytest.mark.parametrize("backend", BACKENDS)
def test_values(shell, backend):
    job = shell.mpirun(1, LOST_CHECKS, "--suite", "values", backend=backend)
    assert job.statuses == ["failed", "passed", "failed", "passed", "failed", "failed"], job
    assert "1001 of 1001 elements not close" in job.out
    assert "{1.0000001} == {1}" in job.out and "in element 77: 5 and 0" in job.out, job


def test_a_rank_that_has_had_data_is_no_culprit(shell):
    job = shell.mpirun(3, LOST_CHECKS, "--suite", "blame")
    assert list(verdicts(job).values()) == [("failed", [])] * 3 + [
        ("passed", []),
        ("failed", []),
        ("failed", [1]),
    ], job


def test_a_rank_that_polls_is_waiting(shell):
    job = shell.mpirun(2, LOST_CHECKS, "--suite", "polls", "--timeout", 2)
    assert [(each["kind"], each["culprits"]) for each in job.failures] == [("hang", [])], job


def test_googletest(shell):
    job = shell.mpirun(2, BUILD / "tests/with_googletest")
    assert verdicts(job) == {
        "a helper fails": ("failed", []),
        "a helper passes": ("passed", []),
        "a helper skips": ("skipped", []),
        "a child fails": ("passed", []),
        "GoogleTest": ("failed", []),
        "outside any case": ("failed", []),
    }, job
    assert job.failures[0]["site"].startswith("with_googletest.cpp:") and "Which is: 2" in job.out
    assert shell.mpirun(1, BUILD / "tests/with_googletest", "--case", "a helper passes").code == 0


@pytest.mark.skipif(IS_MPICH, reason="the settings are Open MPI's")
def test_an_error_that_every_rank_would_meet(shell):
    forced = {"OMPI_MCA_coll_tuned_use_dynamic_rules": 1}
    case = "barrier/holds everyone until the last rank enters/root=0,ranks=3"
    job = shell.mpirun(3, DTEST, "--case", case, env=forced | {"OMPI_MCA_coll_tuned_barrier_algorithm": 5})
    assert [(each["kind"], each["culprits"]) for each in job.failures] == [("exception", [])], job

    job = shell.launch(3, DTEST, env=forced | {"OMPI_MCA_coll_tuned_allgather_algorithm": 6})
    assert job.code == job.results["exit_code"] == 2 and "does not share" not in job.err, job
    assert "MPI_Comm_split_type failed: MPI_ERR_UNSUPPORTED_OPERATION" in job.failures[0]["message"], job
