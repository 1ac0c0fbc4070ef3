"""Pins what dtest prints and writes: each scene's console, results.json and junit.xml.

After a change that is meant, run this file with APPROVE=1, and read the diff of ../approved.
"""

import json
import os
import re
import socket
from pathlib import Path

import pytest
from harness import BUILD, DTEST, HAS_NCCL, MPIRUN, SAMPLES

APPROVED = Path(__file__).parent.parent / "approved"
FEW = ["--dtype", "float32", "--count", "3,1021", "--layout", "aligned", "--level", "smoke"]
EVERY_RERUN_OPTION = [
    *("--seed", 7, "--timeout", 99, "--comm-option", "name=a b", "--strict", "--fail-on-skip"),
    *("--surplus-ranks", "share", "--iteration", 2, "--repeat", 3),
]
ONE_SIZE = ["-b", "1K", "-e", "1K", "--trials", 1, "-n", 1]

# What differs between two runs or two machines, and what stands in its place.
VOLATILE = [
    (re.escape(str(BUILD)), "BUILD"),
    (re.escape(str(APPROVED.parent)), "TESTS"),
    (re.escape(f" --launcher {MPIRUN}"), ""),
    (rf'(?<=[(" ]){re.escape(socket.gethostname())}(?=[)",]|  )', "HOST"),
    (r"HOST  +", "HOST  "),
    (r"(?m)^reports in /.*/", "reports in "),
    (r"(?<=nccl \()[\d.]+", "VERSION"),
    (r' *<property name="(CUDA|NVIDIA)_.*\n', ""),
    (r"ranks  host +device", "ranks host device"),
    (r"(Open MPI|MPICH) v?\d[\d.]*", "MPI"),
    (r"(?<=dtest )\d+\.\d+\.\d+", "VERSION"),
    (r" --oversubscribe", ""),
    (r"(?m)^  \.\.\. \d+ of .*\n", ""),
    (r"\d+\.\d s\b", "TIME"),
    (r'\b(time|timestamp|hostname)="[^"]*"', r'\1=""'),
    (r'(<property name="(?:dtest|mpi|cuda)\w*" value=)"[^"]*"', r'\1""'),
    (r"(samples\.cpp):\d+", r"\1:LINE"),
]
VOLATILE_FIELDS = {"seconds", "started", "pid", "variables", "versions", "dtest_version", "timing"}


def steady(text):
    for pattern, replacement in VOLATILE:
        text = re.sub(pattern, replacement, text)
    return text


def require_approved(name, text):
    path = APPROVED / name
    if os.environ.get("APPROVE"):
        path.write_text(steady(text))
    assert steady(text) == path.read_text()


def require_all_approved(name, job, with_console=True):
    def blank(fields):
        return {key: "" if key in VOLATILE_FIELDS else value for key, value in fields.items()}

    results = json.loads((job.results_folder / "results.json").read_text(), object_hook=blank)
    cases = results.pop("cases")
    lines = [json.dumps(each) for each in [*({key: results[key]} for key in results), *cases]]
    parts = [f"exit code {job.code}", job.out * with_console, "\n".join(lines)]
    require_approved(f"{name}.txt", "\n\n".join([*parts, (job.results_folder / "junit.xml").read_text()]))


def test_a_pass_with_skips(shell):
    require_all_approved("pass", shell.mpirun(2, SAMPLES, "--suite", "good", "--exclude", "*oracle*"))


def test_failed_checks_with_every_option_that_a_rerun_repeats(shell):
    cases = ["--case", "bad/all but one", "--case", "bad/throws", "--case", "bad/vectors"]
    require_all_approved("checks", shell.mpirun(3, SAMPLES, *cases, *EVERY_RERUN_OPTION))


def test_wrong_data_under_launch(shell):
    job = shell.launch(3, SAMPLES, "--case", "bad/unscaled/exact", "--op", "sum,avg", "--ranks", 3, *FEW)
    require_all_approved("wrong_data", job)


def test_a_failure_of_the_whole_run(shell):
    cases = ["--suite", "good", "--case", "*adds*", "--case", "good/needs a cluster"]
    job = shell.mpirun(2, SAMPLES, *cases, "--level", "smoke", "--mode", "blocking", "--shard", "1/1")
    require_all_approved("whole_run", job)


def test_a_matrix(shell):
    job = shell.launch(2, SAMPLES, "--case", "bad/vectors", "--case", "*adds*", "--env-matrix", "A=1,unset")
    require_all_approved("matrix", job)


@pytest.mark.skipif(not HAS_NCCL, reason="needs the stand-in")
def test_paths_on_the_stand_in(shell):
    choice = ["--case", "allreduce/exact", "--op", "sum", "--ranks", 2, "--mode", "blocking"]
    job = shell.mpirun(2, DTEST, *choice, *FEW, "--algo", "ring,tree", backend="nccl")
    require_approved("paths.txt", job.out)


def test_a_benchmark(shell):
    job = shell.mpirun(2, DTEST, "--suite", "allreduce,gather,copy", *ONE_SIZE, command="bench")
    require_all_approved("bench", job, with_console=False)


@pytest.mark.parametrize("command", ["run", "bench"])
def test_the_ids(shell, command):
    choice = ONE_SIZE if command == "bench" else ["--level", "smoke", "--dtype", "int8", "--op", "max"]
    job = shell.mpirun(3, DTEST, "--list", *choice, command=command)
    require_approved(f"ids_of_{command}.txt", job.out)


def test_the_option_reference(shell):
    page = APPROVED.parents[2] / "docs/reference/options.md"
    text = shell.run(BUILD / "tests/option_reference").out
    if os.environ.get("APPROVE"):
        page.write_text(text)
    assert "--suite" in text and text == page.read_text()
