"""--algo on the installed MPI: the library must really run what is forced, and show its real defects."""

import re

import pytest
from harness import DTEST, IS_MPICH, MPI_VERSION, MPIRUN, assert_refused
from reproducers import compile_program, reproduce

pytestmark = pytest.mark.skipif(IS_MPICH, reason="the names are Open MPI's")
has_the_defects_of_4_1 = pytest.mark.skipif(
    ") 4.1." not in MPI_VERSION, reason="Open MPI 4.1 has these defects"
)

FEW = ["--level", "smoke", "--count", "13,1021", "--dtype", "float32,bfloat16"]
# Daemons with one host name would collide in shared memory.
NETWORK = {"OMPI_MCA_btl": "self,tcp", "OMPI_MCA_mpi_yield_when_idle": 1}


def two_hosts(shell):
    """Two daemons on loopback, which Open MPI takes for two hosts."""
    agent = shell.folder / "agent"
    agent.write_text(
        f'#!/bin/sh\nexport TMPDIR={shell.folder}/$1\nmkdir -p "$TMPDIR"\nshift\nexec sh -c "$*"\n'
    )
    agent.chmod(0o755)
    settings = {"plm_rsh_agent": agent, "btl_tcp_if_include": "lo", "oob_tcp_if_include": "lo"}
    return ["--host", "127.0.0.2:2,127.0.0.3:2", *(w for each in settings.items() for w in ("--mca", *each))]


def by_algorithm(job, status):
    cases = [case for case in job.results["cases"] if case["status"] == status]
    return {(case["id"].partition("algo=")[2], "nonblocking" in case["id"]): case for case in cases}


def test_all_takes_both_forms_and_skips_what_cannot_apply(shell):
    job = shell.mpirun(3, DTEST, "--suite", "allreduce,allgather,scan", *FEW, "--algo", "all", "--ranks", 3)
    passed, skipped = by_algorithm(job, "passed"), by_algorithm(job, "skipped")
    assert job.code == 0, job
    assert {("ring", False), ("ring", True), ("basic", False), ("sm", False), ("linear", True)} <= set(passed)
    for algorithm, need in {
        "han": "several hosts",
        "two_proc": "two ranks",
        "neighbor": "an even number",
    }.items():
        assert (algorithm, False) not in passed and need in skipped[algorithm, False]["reason"], job


@pytest.mark.parametrize(("suite", "algorithm"), [("allreduce", "han"), ("broadcast", "segmented_ring")])
def test_an_algorithm_that_never_ran_is_no_pass(shell, suite, algorithm):
    job = shell.mpirun(2, DTEST, "--suite", f"{suite},sendrecv", *FEW, "--algo", algorithm)
    assert job.code == 1 and any(f"--algo {algorithm}" in each["message"] for each in job.failures), job


@pytest.mark.parametrize("mode", ["blocking", "nonblocking"])
def test_each_algorithm_adds_in_its_own_order(shell, mode):
    """Only other code gives other bits, so this shows that the choice arrives."""
    sums = set()
    for algorithm in ("ring", "recursive_doubling", "basic_linear" if mode == "blocking" else "binomial"):
        job = shell.mpirun(
            5, DTEST.parent / "tests/algorithms", "--case", "sum", "--algo", algorithm, "--mode", mode
        )
        assert job.code == 0, job
        sums.add(re.search(r"digest (\d+)", job.out)[1])
    assert len(sums) == 3


def test_the_sites_priorities_do_not_take_a_nonblocking_call_from_its_algorithm(shell):
    def digest(algorithm, **priorities):
        env = {f"OMPI_MCA_coll_{component}_priority": value for component, value in priorities.items()}
        arguments = ["--case=sum at the root", "--mode=nonblocking", "--algo", algorithm]
        job = shell.mpirun(5, DTEST.parent / "tests/algorithms", *arguments, env=env)
        assert job.code == 0, job
        return re.search(r"digest (\d+)", job.out)[1]

    assert digest("chain", adapt=100) == digest("chain") != digest("adapt_binary", libnbc=100)


def test_the_all_to_all_in_place_has_one_buffer_whatever_its_id(shell):
    """Only a call in place is skipped with this algorithm."""
    job = shell.mpirun(2, DTEST, "--case=alltoall/in place/dtype=int32,count=13,ranks=2,algo=pairwise")
    assert job.statuses[0] == "skipped" and "pairwise needs two buffers" in job.out, job


def test_scans_and_uneven_calls_have_large_sizes(shell):
    listed = shell.mpirun(2, DTEST, "--list", "--suite=scan,allgather,reducescatter,alltoall").out
    for test in (
        "scan/inclusive",
        "scan/exclusive",
        "allgather/uneven",
        "reducescatter/uneven",
        "alltoall/in place",
    ):
        largest = max(map(int, re.findall(rf"{test}/dtype=float32,\S*count=(\d+)", listed)))
        assert largest > (1 << 20 if test.startswith("scan") else 1 << 23), test


def test_the_rerun_line_of_a_benchmark_keeps_its_sizes(shell):
    sizes = ["-b", 4, "-e", 256, "-f", 8, "--trials", 1, "-n", 1]
    job = shell.mpirun(2, DTEST, "bench", "--suite=allreduce", "--algo=ring,segmented_ring", *sizes)
    assert job.code == 1 and "never tested" in job.out, job
    again = shell.run("sh", "-c", job.failures[0]["rerun"])
    assert again.code == 1 and "never tested" in again.out, again


def test_planning_every_algorithm_may_outlast_the_timeout_of_a_case(shell):
    job = shell.mpirun(
        2, DTEST.parent / "tests/algorithms", "--case=slow to plan", "--level=full", "--timeout=4"
    )
    assert job.code == 0, job


def test_a_choice_in_the_environment_is_not_overruled(shell):
    env = {"OMPI_MCA_coll_tuned_allreduce_algorithm": 4}
    assert_refused(shell.mpirun(2, DTEST, "--algo", "all", env=env), "would overrule OMPI_MCA_coll_tuned")


@pytest.mark.parametrize("in_file", [False, True])
def test_a_file_of_rules_would_overrule_the_choice(shell, in_file):
    (shell.folder / "rules").write_text("1\n2\n1\n1\n1\n0 3 0 0\n")
    settings = {
        "coll_tuned_use_dynamic_rules": 1,
        "coll_tuned_dynamic_rules_filename": shell.folder / "rules",
    }
    env = {f"OMPI_MCA_{name}": value for name, value in settings.items()}
    if in_file:
        (shell.folder / ".openmpi").mkdir()
        (shell.folder / ".openmpi/mca-params.conf").write_text(
            "".join(f"{n} = {v}\n" for n, v in settings.items())
        )
        env = {"HOME": shell.folder}
    assert_refused(shell.mpirun(2, DTEST, "--algo=ring", env=env), "coll_tuned_dynamic_rules_filename")
    job = shell.mpirun(
        2, DTEST, "--case=allreduce/exact/dtype=int32,op=sum,count=64,ranks=2,algo=ring", env=env
    )
    assert job.code != 0 and job.statuses[0] == "skipped" and "dynamic rules" in job.out, job


def test_the_verdict_says_when_the_sites_choice_takes_the_algorithms_out_of_the_level_full(shell):
    def verdict(level, env):
        job = shell.mpirun(2, DTEST, "--suite=barrier", "--level", level, env=env)
        assert job.code == 0 and job.results["notice"] in job.out.splitlines()[-1], job
        return job.results["notice"], any("algo=" in case["id"] for case in job.results["cases"])

    env = {"OMPI_MCA_coll_tuned_barrier_algorithm": 1}
    notice, forced = verdict("full", env)
    assert not forced and "NOT every algorithm was tested" in notice and "barrier_algorithm=1" in notice
    for notice, forced, wanted in ((*verdict("full", {}), True), (*verdict("standard", env), False)):
        assert forced == wanted and "NOT every" not in notice


def test_a_call_that_is_too_small_for_its_algorithm_is_skipped(shell):
    """The last count that Open MPI hands to another algorithm, and the first that it does not."""
    cases = [
        f"--case={test}/exact/dtype=int32,{axes},count={count},ranks=3"
        for test, axes, least in [
            ("allreduce", "op=sum,algo=ring", 3),
            ("allreduce", "op=sum,algo=segmented_ring", 3 * 8192),
            ("broadcast", "root=0,algo=scatter_allgather", 3),
            ("broadcast", "root=0,algo=split_binary_tree", 2 * 8192),
        ]
        for count in (least - 1, least)
    ]
    job = shell.mpirun(3, DTEST, *cases)
    assert job.statuses[:8] == ["skipped", "passed"] * 4, job


def test_a_component_that_the_job_leaves_out_is_no_choice(shell):
    job = shell.mpirun(2, DTEST, "--algo", "adapt", env={"OMPI_MCA_coll": "^adapt"})
    assert_refused(job, "unknown algo 'adapt'")


@pytest.mark.parametrize(
    ("test", "kind"), [("unequal shares", "mismatch"), ("a gap in the input", "exception")]
)
def test_bad_shares_never_reach_the_library(shell, test, kind):
    job = shell.mpirun(3, DTEST.parent / "tests/algorithms", "--case", test)
    assert (job.code, {each["kind"] for each in job.failures}) == (1, {kind}), job


@has_the_defects_of_4_1
def test_han_crashes_twice_and_the_run_goes_on_to_one_report(shell):
    cases = ["--case", "reduce/exact", "--layout", "inplace", "--dtype", "int32", "--op", "sum", "--ranks", 4]
    cases += [
        "--root",
        1,
        "--count",
        "65536,65537,65538,65539",
        "--mode",
        "blocking",
        "--algo",
        "han,pipeline",
    ]
    job = shell.launch(4, DTEST, *cases, "--", *two_hosts(shell), env=NETWORK)
    assert (job.code, job.statuses) == (1, ["failed"] * 2 + ["skipped"] * 2 + ["passed"] * 4), job
    assert "ended the job with this algorithm" in job.results["cases"][2]["reason"]


@has_the_defects_of_4_1
def test_the_program_for_a_crash_of_han_shows_it_only_with_han(shell):
    hosts = two_hosts(shell)
    case = "reduce/exact/dtype=int32,op=sum,count=65536,root=1,ranks=4,layout=inplace,algo=han"
    assert shell.launch(4, DTEST, "--case", case, "--", *hosts, env=NETWORK).code == 1
    job = reproduce(shell, 4, NETWORK, launcher_arguments=hosts)
    assert job.code == 0 and "crashes" in job.out, job
    source = shell.folder / "shown.c"
    for code in (1, 0):
        compile_program(shell, source)
        job = shell.run(MPIRUN, "-np", 4, *hosts, "./a.out", env=NETWORK)
        assert job.code == code, job
        source.write_text(re.sub(r".*setenv.*", "", source.read_text()))
