"""--algo on MPICH, for ci/other-mpis: the library must run what is forced, and show its real defects."""

import re

import pytest
from harness import DTEST, IS_MPICH, assert_refused

pytestmark = pytest.mark.skipif(not IS_MPICH, reason="the names are MPICH's")


@pytest.mark.parametrize(
    ("mode", "algorithms"),
    [("blocking", ["recursive_doubling", "ring"]), ("nonblocking", ["sched_recursive_doubling", "tsp_ring"])],
)
def test_each_algorithm_adds_in_its_own_order(shell, mode, algorithms):
    """Only other code gives other bits, so this shows that the choice arrives."""
    sums = set()
    for algorithm in algorithms:
        job = shell.mpirun(
            3, DTEST.parent / "tests/algorithms", "--case=sum", "--algo", algorithm, "--mode", mode
        )
        assert job.code == 0, job
        sums.add(re.search(r"digest (\d+)", job.out)[1])
    assert len(sums) == len(algorithms)


def test_all_finds_the_recorded_defects_of_an_uneven_all_gather(shell):
    job = shell.mpirun(3, DTEST, "--case=allgather/uneven", "--count=13", "--dtype=float32", "--algo=all")
    failed = {case["id"].partition("algo=")[2] for case in job.results["cases"] if case["status"] == "failed"}
    assert (job.code, failed) == (1, {"sched_auto", "tsp_brucks"}), job


def test_a_choice_in_the_environment_is_not_overruled(shell):
    env = {"MPIR_CVAR_ALLREDUCE_INTRA_ALGORITHM": "ring"}
    assert_refused(shell.mpirun(2, DTEST, "--algo=all", env=env), "would overrule MPIR_CVAR_ALLREDUCE")


def test_release_gather_takes_the_first_call_of_a_communicator(shell):
    """Its first calls fall back by default, and a rerun line makes only one."""

    def digest(**env):
        job = shell.mpirun(
            5, DTEST.parent / "tests/algorithms", "--case=sum", "--algo=release_gather", env=env
        )
        assert job.code == 0, job
        return re.search(r"digest (\d+)", job.out)[1]

    assert digest() == digest(MPIR_CVAR_POSIX_NUM_COLLS_THRESHOLD=0)


def test_the_barrier_gets_no_blame_for_a_hang_of_wildcard_receives(shell):
    cases = ["--case=barrier/holds*", "--ranks=3", "--repeat=30", "--timeout=30"]
    job = shell.mpirun(3, DTEST, *cases, env={"MPIR_CVAR_NUM_CLIQUES": 2}, seconds=600)
    assert job.code == 0 and set(job.statuses) == {"passed"}, job


@pytest.mark.parametrize(
    ("algorithm", "site"),
    [
        ("release_gather", {"MPIR_CVAR_ALLREDUCE_DEVICE_COLLECTIVE": 0}),
        ("release_gather", {"MPICH_ALLREDUCE_COMPOSITION": 2}),
        ("release_gather", {"MPICH_DEVICE_COLLECTIVES": "none"}),
        ("smp", {"MPIR_CVAR_COLLECTIVE_FALLBACK": "error"}),
    ],
)
def test_the_sites_settings_do_not_take_a_call_from_its_algorithm(shell, algorithm, site):
    def digest(env):
        job = shell.mpirun(5, DTEST.parent / "tests/algorithms", "--case=sum", "--algo", algorithm, env=env)
        assert job.code == 0, job
        return re.search(r"digest (\d+)", job.out)[1]

    assert digest(site) == digest({})
