"""A results folder has one owner, and dtest loses nothing that is in it."""

import json
import os
import shutil

import pytest
from harness import DATA, DTEST, LOST_CHECKS, MPIRUN, assert_refused

RUN = [LOST_CHECKS, "--backend", "mpi"]
LAUNCH = [LOST_CHECKS, "launch", "-np", 1, "--launcher", MPIRUN, "--backend", "mpi"]
BENCH = ["bench", "--backend", "mpi", "--suite", "allreduce", "-b", 8, "-e", 8]
ROUNDS = [DTEST, "launch", "-np", 1, "--launcher", MPIRUN, *BENCH, "--rounds", 1]
MATRIX = [*LAUNCH, "--env-matrix", "COLOUR=red"]


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def exit_code_in(folder):
    return json.loads((folder / "results.json").read_text())["exit_code"]


def put(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text("mine\n")
    return contents(folder)


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("results.json", RUN),
        ("junit.xml", LAUNCH),
        ("report.html", ROUNDS),
        ("journal.jsonl", RUN),
        ("samples.csv", [DTEST, *BENCH]),
        ("rounds/1/stdout.log", ROUNDS),
        ("env-matrix/1/notes", MATRIX),
    ],
)
def test_a_users_file_is_in_the_way(shell, name, command):
    folder = shell.folder / "mine"
    put(folder, name)
    assert_refused(shell.run(*command, "--results", folder), "is in the way")
    assert (folder / name).read_text() == "mine\n"


def test_a_users_other_files_are_left_alone(shell):
    folder = shell.folder / "mine"
    names = ["samples.csv", "rounds/2024/log", "env-matrix/7/log", "earlier/1/log", "rank0-lost.json"]
    before = put(folder, *names, "results.json.part")
    for command in (MATRIX, RUN, RUN, RUN):
        assert shell.run(*command, "--suite", "fine", "--results", folder).code == 0
    assert contents(folder).items() >= before.items()


@pytest.mark.parametrize(
    "name", ["journal.jsonl", "results.json", "results.json.part", "env-matrix", "trace"]
)
def test_no_link_is_followed(shell, name):
    target = shell.folder / "target"
    before = put(target, "file")
    folder = shell.folder / "results"
    folder.mkdir()
    (folder / name).symlink_to(target if name == "env-matrix" else target / "file")
    command = MATRIX if name == "env-matrix" else [*RUN, "--trace", folder / "trace"]
    job = shell.run(*command, "--suite", "fine", "--results", folder)
    assert job.code == (0 if name.endswith(".part") else 2), job
    assert contents(target) == before and (folder / name).is_symlink()


def test_a_trace_replaces_only_a_trace(shell):
    put(shell.folder, "notes")
    assert_refused(shell.run(*RUN, "--suite", "fine", "--trace", "notes"), "no trace of dtest's")
    assert (shell.folder / "notes").read_text() == "mine\n"
    for _ in range(2):
        assert shell.run(*RUN, "--suite", "fine", "--trace", "trace").code == 0


def test_a_baseline_outlasts_other_commands(shell):
    assert shell.run(*ROUNDS, "--results", "base").code == 0
    shutil.copytree(shell.folder / "base", shell.folder / "copy")
    before = contents(shell.folder / "base")
    for command in (RUN, MATRIX, [DTEST, "locate", "--backend", "mpi"], [DTEST, "compare", "copy", "copy"]):
        assert_refused(shell.run(*command, "--results", "base"), "holds the results of bench")
    assert_refused(shell.run(*ROUNDS, "--results", "base", "--resume"), "has finished")
    assert contents(shell.folder / "base") == before
    assert shell.run(*ROUNDS, "--results", "base", "--expect-ranks", 2).code == 2
    assert_refused(shell.run(*RUN, "--suite", "fine", "--results", "base"), "holds the results of bench")


def test_failures_and_the_latest_pass_are_kept(shell):
    folder = shell.folder / "results"
    folder.mkdir()
    shutil.copy(DATA / "journal-format-1.jsonl", folder / "journal.jsonl")
    for suite in ("twins", "fine", "fine", "fine"):
        shell.run(*RUN, "--suite", suite, "--results", folder, "--trace", folder / "trace")
    assert "twins" in (folder / "earlier/2/trace").read_text()
    assert sorted(os.listdir(folder / "earlier")) == ["1", "2", "last-pass"]
    assert (folder / "earlier/1/journal.jsonl").read_bytes() == (DATA / "journal-format-1.jsonl").read_bytes()
    assert [exit_code_in(folder / each) for each in ("earlier/2", "earlier/last-pass", ".")] == [1, 0, 0]
    assert list(folder.rglob("junit.xml")) == [folder / "junit.xml"]


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ([*RUN, "--expect-ranks", 2], "--expect-ranks 2"),
        ([*RUN, "--expect-ranks", 2, "--resume"], "--expect-ranks 2"),
        ([*MATRIX, "--expect-ranks", 2], "--expect-ranks 2"),
        (["env", "CUDA_VISIBLE_DEVICES=99", LOST_CHECKS], "GPU"),
        ([*LAUNCH, "--launcher", "false"], "wrote no journal"),
        ([*LAUNCH, "--launcher", "no-such-program"], "cannot start the launcher"),
        ([*LAUNCH, "--launcher", "diff"], "ended with exit code 2"),
    ],
)
def test_a_failed_set_up_is_the_newest_verdict(shell, command, words):
    folder = shell.folder / "results"
    assert shell.run(*RUN, "--suite", "fine", "--results", folder).code == 0
    job = shell.run(*command, "--suite", "fine", "--results", folder)
    assert job.code == job.results["exit_code"] == 2 and words in job.failures[0]["message"], job
    assert exit_code_in(folder / "earlier/last-pass") == 0
    assert shell.run(DTEST, "report", folder).code == 2


def test_a_slip_in_the_options_changes_nothing(shell):
    assert shell.run(*MATRIX, "--suite", "fine", "--results", "results").code == 0
    before = contents(shell.folder / "results")
    for command in (RUN, MATRIX):
        assert_refused(shell.run(*command, "--suite", "fien", "--results", "results"), "fien")
    assert_refused(shell.run(*MATRIX, "--suite", "fine", "--results", "results", "--resume"), "has finished")
    assert contents(shell.folder / "results") == before


def test_a_closed_console_is_not_the_journal(shell):
    assert shell.run(*RUN, "--suite", "fine", "--results", "results").code == 0
    before = contents(shell.folder / "results")
    shell.run("sh", "-c", '"$0" report results >&-', DTEST)
    assert contents(shell.folder / "results") == before


def test_a_second_launch_is_refused_while_the_first_has_no_job(shell):
    launcher = shell.folder / "waits"
    launcher.write_text("#!/bin/sh\necho started\nexec sleep 100\n")
    launcher.chmod(0o755)
    first = shell.spawn(*LAUNCH, "--launcher", launcher, "--results", "results")
    assert first.wait_for("started")
    assert_refused(shell.run(*LAUNCH, "--suite", "twins", "--results", "results"), "another dtest")
    first.process.terminate()
    assert first.wait().code == first.results["exit_code"] == 3


def test_a_crash_before_the_plan_outlasts_the_restart(shell):
    folder = shell.folder / "results"
    folder.mkdir()
    crash = {"status": "failed", "failures": [{"kind": "crash", "site": "crash", "message": "it crashed"}]}
    records = [
        {"cases": 0, "format": 1, "info": {}, "type": "run"},
        {"type": "incident", "stage": "start-up"} | crash,
        {"type": "end", "state": "cut_short", "seconds": 0},
    ]
    (folder / "journal.jsonl").write_text("".join(json.dumps(each) + "\n" for each in records))
    job = shell.run(*RUN, "--suite", "fine", "--results", folder, "--resume")
    assert job.code == 1 and job.statuses == ["passed", "failed"], job
