"""Groups, messages, graphs and smaller communicators when a test goes wrong, and the options around them."""

import re

import pytest
from harness import BACKENDS, BUILD, DTEST, HAS_NCCL, IS_MPICH, SANITIZE, assert_refused
from planted import faulty

SECTIONS = BUILD / "tests/sections"
needs_standin = pytest.mark.skipif(not HAS_NCCL, reason="needs the NCCL stand-in")


def verdicts(job):
    """The failures of each test, once the case after each has been found to pass."""
    cases = job.results["cases"]
    assert job.code == 1 and {case["status"] for case in cases[1::2]} == {"passed"}, job
    return {
        case["test"]: [(each["kind"], each["culprits"]) for each in case["failures"]] for case in cases[::2]
    }


@pytest.mark.parametrize("mode", ["blocking", "nonblocking"])
@pytest.mark.parametrize("backend", [name for name in BACKENDS if name != "gloo"])
def test_a_mistake_names_its_rank_and_the_run_goes_on(shell, backend, mode):
    job = shell.mpirun(4, SECTIONS, "--suite", "mistakes", "--mode", mode, "--timeout", 20, backend=backend)
    found = verdicts(job)
    assert len(found) == 9
    for test, failures in found.items():
        kind = "mismatch" if test.startswith("another") else "leak" if test == "leaks" else "exception"
        # On the host, leaked buffers show on the heap too, unless a sanitizer has taken that over.
        on_heap = (kind, backend) == ("leak", "mpi") and not SANITIZE
        assert failures == [(kind, [2])] * (2 if on_heap else 1), job
    assert re.search(r"rank 2 .*broadcast\(int32, 1, root 1\) at sections.cpp", job.failures[0]["message"])


def test_a_mismatch_that_completes_is_reported_afterwards(shell):
    job = shell.mpirun(4, SECTIONS, "--suite", "completed")
    assert verdicts(job) == {
        "a send without its recv": [("mismatch", [])],
        "another op in a queue": [("mismatch", [2])],
    }
    assert "send(int32, 1, to 3)" in job.out and "all_reduce(int32, max, 1)" in job.out


@pytest.mark.parametrize("backend", BACKENDS)
def test_bad_arguments_never_reach_the_library(shell, backend):
    job = shell.mpirun(4, SECTIONS, "--suite", "refusals", backend=backend)
    assert (job.code, job.statuses) == (0, ["passed"] * 2), job


def test_conformance_takes_any_collective(shell):
    job = shell.mpirun(3, SECTIONS, "--case", "*ignores the root*", "--level", "smoke")
    failed = [case["id"] for case in job.results["cases"] if case["status"] == "failed"]
    assert failed and not any("root=0" in each for each in failed), job
    assert "root >= 1" in job.out


def test_short_memory_is_a_loud_skip_and_large_is_opt_in(shell):
    job = shell.mpirun(4, SECTIONS, "--case", "*peta*", "--case", "*seed*", "--case", "*i*-i*", "--seed", 2)
    assert_refused(job, "*i*-i*")
    job = shell.mpirun(4, SECTIONS, "--case", "*peta*")
    assert job.code == 2 and "skipped 1 case: NOT ENOUGH MEMORY: rank 2 needs" in job.out, job
    assert "large/" not in shell.mpirun(2, DTEST, "--list", "--level", "smoke").out
    assert "large/alltoall/dtype=uint8" in shell.mpirun(2, DTEST, "--list", "--suite", "large").out


def test_a_duration_gives_a_rate_and_a_rerun_line_for_the_iteration(shell):
    job = shell.mpirun(2, SECTIONS, "--case", "one seed*", "--duration", "1s")
    (case,) = job.results["cases"]
    assert job.code == 1 and case["repeats"] > 20, job
    assert 0 < case["failed_repeats"] < case["repeats"] / 2
    assert f"failed in {case['failed_repeats']} of {case['repeats']} repeats" in job.out
    first = int(re.search(r"first in number (\d+)", job.out)[1])
    assert first > 1 and "--duration" not in job.failures[0]["rerun"]
    again = shell.run("sh", "-c", job.failures[0]["rerun"])
    assert again.code == 1 and f"first in number {first}\n" in again.out, again
    assert shell.mpirun(2, SECTIONS, "--case", "one seed*", "--iteration", first).code == 1
    assert shell.mpirun(2, SECTIONS, "--case", "one seed*", "--repeat", first - 1).code == 0


def test_a_duration_is_shared_by_cases_of_different_sizes(shell):
    job = shell.mpirun(3, DTEST, "--suite", "stress", "--level", "smoke", "--duration", 1, "--timeout", 30)
    assert job.code == 0 and all(case["repeats"] >= 1 for case in job.results["cases"]), job


def test_expected_failures_are_known_but_not_under_strict(shell):
    known = ["*/ignores the root/*root=1*  # ticket 7", "nothing/*", "*/ignores the root/sequence/*"]
    (shell.folder / "known.txt").write_text("\n".join(known))
    arguments = ["--case", "*ignores the root*", "--level", "smoke", "--expected-failures", "known.txt"]
    job = shell.mpirun(2, SECTIONS, *arguments)
    assert job.code == 0 and "known" in job.statuses and "line 1 of known.txt: ticket 7" in job.out, job
    assert "no case of this run matches 'nothing/*'" in job.err
    assert shell.mpirun(3, SECTIONS, *arguments).code == 1
    assert shell.mpirun(2, SECTIONS, *arguments, "--strict").code == 1
    assert_refused(shell.mpirun(2, SECTIONS, "--expected-failures", "none.txt"), "none.txt")


def test_options_that_mpi_cannot_act_on(shell):
    assert_refused(shell.mpirun(2, DTEST, "--algo", "nvls"), "--algo", "nvls", "rabenseifner")
    assert_refused(
        shell.mpirun(2, DTEST, "--comm-option", "traffic_class=abc"), "must be an integer, got 'abc'"
    )
    assert_refused(
        shell.mpirun(2, DTEST, "--comm-option", "traffic_class=3"), "traffic_class would have no effect"
    )
    job = shell.mpirun(2, DTEST, "--suite", "barrier", "--comm-option", "name=mine,blocking=false")
    assert job.code == 0, job
    assert not any("mode=blocking" in case["id"] for case in job.results["cases"])


@needs_standin
def test_options_reach_nccl_and_the_rerun_line(shell):
    log = shell.folder / "log"
    arguments = [
        "--case",
        "comm/options*",
        "--comm-option",
        "name=a b",
        "--comm-option",
        "traffic_class=3,cta_policy=1",
    ]
    job = shell.mpirun(
        2, DTEST, *arguments, backend="nccl", env={"STANDIN_LOG": log, "STANDIN_FAULT": "flip_bit"}
    )
    made = [line for line in log.read_text().splitlines() if " rank=0 " in line]
    assert len(made) == 3 and all("cta_policy=1" in line for line in made), made
    assert "name=a b" in made[0] and "traffic_class=3" in made[0] and "max_ctas" not in made[0]
    assert "name=first" in made[1] and "max_ctas=2" in made[1]
    assert "name=second" in made[2] and "max_ctas=4" in made[2]
    assert "--comm-option 'name=a b' --comm-option traffic_class=3" in job.failures[0]["rerun"]


@needs_standin
def test_algorithms_and_protocols_sweep_in_one_launch(shell):
    log = shell.folder / "log"
    arguments = [
        "--suite",
        "allreduce,broadcast",
        "--dtype",
        "float32",
        "--count",
        5,
        "--ranks",
        3,
        "--level",
        "smoke",
    ]
    variants = ["--algo", "ring,Tree,nvls", "--proto", "LL,simple", "--memory", "plain"]
    job = shell.mpirun(3, DTEST, *arguments, *variants, backend="nccl", env={"STANDIN_LOG": log})
    assert job.code == 0, job
    found = {
        (case["suite"], *re.search(r"algo=(\w+),proto=(\w+)", case["id"]).groups(), case["status"])
        for case in job.results["cases"]
    }
    assert found == {
        (
            suite,
            algo,
            proto,
            "passed"
            if algo == "ring" or (suite == "allreduce" and (algo, proto) != ("nvls", "ll"))
            else "skipped",
        )
        for suite in ("allreduce", "broadcast")
        for algo in ("ring", "tree", "nvls")
        for proto in ("ll", "simple")
    } | {("allreduce", "nvls", "simple", "skipped")}  # NVLS has only some of the ops.
    made = set(re.findall(r"algo=(\w+) proto=(\w+)", log.read_text().lower()))
    assert made >= {
        ("ring", "ll"),
        ("ring", "simple"),
        ("tree", "ll"),
        ("tree", "simple"),
        ("nvls", "simple"),
    }
    names = [(each.get("classname"), each.get("name")) for each in job.junit.iter("testcase")]
    assert len(names) == len(set(names))


@needs_standin
@pytest.mark.parametrize(
    "fault,case,kind",
    [
        ("stale_graph", "streams/a graph replays*", "wrong_data"),
        ("stream_order", "streams/a call waits*", "wrong_data"),
        ("leak_destroy", "comm/*without leaks*", "leak"),
    ],
)
def test_the_suites_catch_what_only_a_device_gets_wrong(shell, fault, case, kind):
    job = shell.mpirun(
        2, DTEST, "--case", case, "--level", "smoke", backend="nccl", env={"STANDIN_FAULT": fault}
    )
    assert job.code == 1 and {failure["kind"] for failure in job.failures} == {kind}, job
    if kind == "leak":
        assert {failure["site"] for failure in job.failures} >= {"open files", "bytes of device memory"}


@needs_standin
def test_streams_are_real(shell):
    assert shell.mpirun(2, SECTIONS, "--case", "forgets*", backend="nccl").statuses == ["failed"]
    assert shell.mpirun(2, SECTIONS, "--case", "forgets*").statuses == ["passed"]


@needs_standin
def test_an_old_nccl_gets_sends_and_receives_for_the_calls_that_it_lacks(shell):
    arguments = ["--suite", "alltoall,gather,scatter,comm", "--level", "smoke"]
    job = shell.mpirun(3, DTEST, *arguments, backend="nccl", env={"STANDIN_NCCL_VERSION": 21803})
    assert job.code == 0 and "shrinking needs NCCL 2.27" in job.out, job


@needs_standin
def test_large_skips_loudly_on_a_small_device(shell):
    job = shell.mpirun(2, DTEST, "--suite", "large", backend="nccl", env={"STANDIN_MEMORY": 1 << 30})
    assert job.code == 2 and "skipped 18 cases: NOT ENOUGH MEMORY" in job.out, job


@needs_standin
@pytest.mark.parametrize("algorithm,status", [("ring", "passed"), ("tree", "skipped")])
def test_a_call_that_only_a_subgroup_cannot_make_skips_the_case(shell, algorithm, status):
    arguments = ["--case", "comm/shrink", "--case", "comm/split leaves*", "--algo", algorithm]
    job = shell.mpirun(3, DTEST, *arguments, backend="nccl")
    assert set(job.statuses) == {status}, job
    assert_refused(shell.mpirun(3, DTEST, *arguments, backend="nccl", env={"NCCL_ALGO": "Tree"}), "overrule")


@needs_standin
def test_a_root_that_is_sent_nothing_is_a_witness(shell):
    arguments = ["--suite", "gather", "--level", "smoke", "--root", 3, "--ranks", 4]
    job = shell.mpirun(4, DTEST, *arguments, backend="nccl", env={"STANDIN_FAULT": "drop_rank,rank=1"})
    assert {failure["kind"] for failure in job.failures} == {"assertion", "wrong_data"}, job
    assert not any(failure["culprits"] for failure in job.failures), job


def test_few_possible_values_are_no_evidence_of_a_misplaced_block(shell):
    case = "reduce/exact/dtype=uint8,op=avg,count=65537,root=0,ranks=4,mode=blocking-ctypes"
    env = faulty("flip", collective="reduce", rank=2, side="sender") | {"OMPI_MCA_coll_tuned_priority": 30}
    (failure,) = shell.mpirun(4, DTEST, "--case", case, env=env).failures
    assert failure["site"] != "misplaced block" and failure["culprits"] == [2]
    assert "--repeat 2" in failure["rerun"]
    assert "--mca coll_tuned_priority 30" in failure["rerun"] or IS_MPICH
