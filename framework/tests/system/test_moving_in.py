"""Suites written for doctest and its MPI extension, doctest's flags, and captured output."""

import shlex

import pytest
from harness import BUILD, assert_refused

PROGRAM = BUILD / "tests/moving_in"


def alone(shell, *arguments):
    return shell.run(PROGRAM, "--backend", "mpi", *arguments)


def message_of(job, case_id):
    return job.case(case_id)["failures"][-1]["message"]


def test_a_doctest_suite_runs_on_every_rank(shell):
    job = shell.mpirun(3, PROGRAM, "-tse=output,fatal")
    assert job.code == 1, job
    assert {case["id"]: case["status"] for case in job.results["cases"]} == {
        "mpi/a pair/ranks=2": "passed",
        "mpi/too many": "skipped",
        "mpi/decorated/ranks=1": "passed",
        "mpi/wrong on one/ranks=3": "failed",
        "plain/fixture, with a comma": "passed",
        "plain/typed<int>": "passed",
        "plain/typed<double>": "passed",
        "plain/skipped": "skipped",
        "plain/  Scenario: a story": "passed",
        "tolerated/flaky": "known",
        "moving_in/branches": "failed",
    }
    assert [failure["culprits"] for failure in job.failures] == [[2], [1]]
    assert "needs at least 64 ranks" in job.out


@pytest.mark.parametrize(
    ("flags", "lines"),
    [
        (["-ltc", r"-tc=A PAIR,fixture\,*,skipped"], ["a pair", "fixture, with a comma"]),
        (["--dt-list-test-cases", "--dt-test-suite=pl?in", "-tce", "*i*t*,*y*", "-ns"], ["skipped"]),
        (["-lts", "--source-file=*moving_in.cpp", "-tse=fatal"], ["mpi", "plain", "tolerated", "output"]),
        (["--count", "-ts=mpi", "--no-colors", "--no-intro", "-nv"], ["4"]),
    ],
)
def test_listings(shell, flags, lines):
    job = alone(shell, *flags)
    assert (job.code, job.out.splitlines()) == (0, lines), job


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["-tc=branches,nothing"], "'nothing' matches no test"),
        (["-tc=BRANCHES", "-cs"], "'BRANCHES' matches no test"),
        (["-tc=branches", "-ts=mpi"], "no test passes all"),
        (["-tc="], "-tc: needs a pattern"),
        (["-r=junit"], "doctest's --reporters; --results DIR"),
        (["--count", "4"], "no case is left with --count"),
    ],
)
def test_refusals(shell, flags, words):
    assert_refused(alone(shell, *flags), words)


def test_subcase_filters(shell):
    assert shell.mpirun(2, PROGRAM, "-tc=branches", "-sce=bad*").code == 0
    assert alone(shell, "-tc=branches", "-sc=nothing").code == 2
    job = shell.launch(2, PROGRAM, "-tc=branches,skipped", "-sc=BAD one", "-ns")
    assert job.statuses == ["failed", "failed"], job
    assert {"--subcase=BAD one", "--no-skip"} <= set(shlex.split(job.failures[-1]["rerun"]))


def test_output_is_shown_with_its_failure_and_passed_on(shell):
    job = shell.mpirun(3, PROGRAM, "-ts=output")
    assert job.statuses == ["passed", "failed", "failed"], job
    failed = message_of(job, "output/fails")
    assert "ranks 0,2: stdout:\n  | by printf\n  | by cout" in failed
    assert "stderr:\n  | by write\\x1b" in failed and "from a pass" not in failed
    flood = message_of(job, "output/floods")
    assert flood.endswith("| line 20000 of a flood") and len(flood) < 2048 and "FAILED" not in flood
    assert job.out.count("from a pass, unfinished") == 3
    assert job.out.count(" of a flood\n") == 20000 + 20
    assert "| by cout" in job.out and "| by cout" in "".join(job.junit.itertext())


@pytest.mark.parametrize("flags", [["--no-capture"], ["--timeout", 0]])
def test_capture_can_be_turned_off(shell, flags):
    job = shell.mpirun(2, PROGRAM, "-tc=fails", *flags)
    assert "by printf" in job.out and "by printf" not in message_of(job, "output/fails"), job


@pytest.mark.parametrize("name", ["crashes", "hangs"])
def test_last_words(shell, name):
    job = shell.mpirun(2, PROGRAM, f"-tc={name}")
    assert "stdout:\n  | last words" in message_of(job, f"fatal/{name}"), job
    assert "CUT SHORT" in job.out, job
