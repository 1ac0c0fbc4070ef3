"""What docs/guide/ci.md promises: templates, shards, ways to fail, reruns, and GitHub's reports."""

import re
import shlex
from pathlib import Path

import pytest
import yaml
from harness import DTEST, FAULTS, SAMPLES, assert_refused, fault

ROOT = Path(__file__).resolve().parents[3]
GITHUB = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": "summary.md", "GITHUB_WORKSPACE": ROOT}
TABLE = ["--suite", "table"]
UNSCALED = ["--case", "bad/unscaled*", "--level", "smoke"]


def alone(shell, *arguments, env=None):
    return shell.run(SAMPLES, "--backend", "mpi", *arguments, env=env)


def ids(job, *statuses):
    return [case["id"] for case in job.results["cases"] if not statuses or case["status"] in statuses]


def annotations(job):
    return [line for line in job.out.splitlines() if line.lstrip().startswith("::")]


def summary(shell):
    return (shell.folder / "summary.md").read_text()


def template(path):
    return yaml.safe_load((ROOT / path).read_text())


def assert_pins_its_job(shell, command):
    """`command` is a line that starts dtest."""
    line = command.partition("dtest ")[2]
    assert re.search(r"^launch -np (\d+) .*--backend nccl --expect-ranks \1 .*--results ", line)
    # Every option is read before --version is heeded.
    assert shell.run(DTEST, *shlex.split(line), "--version").code == 0
    assert shell.run(DTEST, *shlex.split(line), "--mistake", "--version").code == 2


def test_the_templates_for_github_and_gitlab(shell):
    steps = template("ci/templates/github-actions.yml")["jobs"]["dtest"]["steps"]
    assert_pins_its_job(shell, next(step["run"] for step in steps if step.get("name") == "Test"))
    assert_pins_its_job(shell, template("ci/templates/gitlab-ci.yml")["dtest"]["script"][-1])


def test_the_template_for_kubernetes_has_rdma_and_waits_for_sshd(shell):
    job = template("launch/mpijob.yaml")["spec"]
    (launcher,), (worker,) = (
        job["mpiReplicaSpecs"][role]["template"]["spec"]["containers"] for role in ("Launcher", "Worker")
    )
    assert any(name.startswith("rdma/") for name in worker["resources"]["limits"])
    assert worker["securityContext"]["capabilities"]["add"] == ["IPC_LOCK"]
    assert job["launcherCreationPolicy"] == "WaitForWorkersReady"
    assert worker["readinessProbe"]["tcpSocket"] == {"port": 22}
    assert " --expect-transport IB " in launcher["command"][-1] and " qualify " in launcher["command"][-1]
    assert_pins_its_job(shell, launcher["command"][-1])


@pytest.mark.parametrize("nodes", [1, 2])
def test_the_template_for_slurm_has_whole_nodes_and_expects_a_transport_between_them(shell, nodes):
    script = ROOT / "launch/slurm.sbatch"
    # sbatch reads directives only up to the first command.
    assert "#SBATCH --exclusive" in re.match(r"(#.*\n)+", script.read_text())[0].splitlines()
    program = shell.folder / "build/dtest"
    program.parent.mkdir()
    program.write_text('#!/bin/sh\necho dtest "$@"\n')
    program.chmod(0o755)
    env = {"SLURM_JOB_NUM_NODES": nodes, "SLURM_JOB_ID": 7, "SLURM_CPUS_PER_TASK": 4}
    command = shell.run("bash", script, env=env).out
    assert (" --expect-transport IB " in command) == (nodes > 1) and " qualify " in command
    assert_pins_its_job(shell, command)


def test_shards_are_a_balanced_partition(shell):
    whole = alone(shell, "--list").out.splitlines()
    shards = [alone(shell, "--list", "--shard", f"{i}/3").out.splitlines() for i in (1, 2, 3)]
    assert sorted(case for shard in shards for case in shard) == sorted(whole)
    assert max(map(len, shards)) - min(map(len, shards)) <= 1 < len(shards[0])
    assert_refused(alone(shell, "--case", "bad/vectors", "--shard", "2/2"), "--shard 2/2 is empty")


@pytest.mark.parametrize("value", ["0/2", "3/2", "1/0", "2", "1/2/3", "a/b", "-1/2", "1/" + "9" * 30])
def test_a_bad_shard_is_refused_by_name(shell, value):
    assert_refused(shell.run(DTEST, "launch", "-np", 1, f"--shard={value}"), "--shard", value)


def test_fail_fast_stops_the_ranks_that_sit_out_and_a_rerun_takes_the_rest(shell):
    # Rank 2 waits for the second case, and rank 3 for the third.
    chosen = ["bad/each its own/ranks=2", "bad/vectors/ranks=3", "bad/plain doctest"]
    cases = [word for case in ["good/plain doctest", *chosen] for word in ("--case", case)]
    job = shell.mpirun(4, SAMPLES, *cases, "--fail-fast")
    assert (job.code, job.statuses) == (1, ["passed", "failed", "not_run", "not_run"]), job
    assert shell.run(SAMPLES, "report", "results").code == 1
    again = shell.mpirun(4, SAMPLES, "--rerun-failed", "results")
    assert (again.code, ids(again, "failed"), ids(again)) == (1, chosen, chosen), again


def test_launch_does_not_restart_under_fail_fast_but_does_in_a_rerun(shell):
    crash = fault("abort", 1)
    job = shell.launch(2, FAULTS, *TABLE, "--fail-fast", env=crash)
    assert (job.code, job.statuses, job.results["attempts"]) == (1, ["passed", "failed", "not_run"], 1), job
    assert shell.run(FAULTS, "report", "results").code == 1

    again = shell.launch(2, FAULTS, *TABLE, "--rerun-failed", "results", env=crash | GITHUB)
    assert (again.code, again.statuses, again.results["attempts"]) == (1, ["failed", "passed"], 2), again
    assert len(annotations(again)) == 1 and summary(shell).count("## dtest ") == 1, again

    mended = shell.launch(2, FAULTS, "--rerun-failed", "results")
    assert (mended.code, ids(mended)) == (0, ["table/faulty"]), mended
    assert_refused(alone(shell, "--rerun-failed", "results"), "nothing to rerun")


def test_a_rerun_builds_another_levels_cases_and_only_rank_0_reads_the_folder(shell):
    failed = ids(shell.mpirun(2, SAMPLES, *UNSCALED), "failed")
    (shell.folder / "elsewhere").mkdir()
    command = [SAMPLES, "--backend", "mpi", "--rerun-failed", "results", "--list"]
    job = shell.each(({}, command), ({}, ["env", "-C", "elsewhere", *command]))
    assert failed and job.out.splitlines() == failed, job


def test_a_refused_rerun_leaves_the_results_alone(shell):
    assert alone(shell, "--case", "bad/vectors", "--seed", 7, "--results", "results").code == 1
    files = {path: path.read_bytes() for path in (shell.folder / "results").iterdir()}
    rerun = ["--rerun-failed", "results", "--results", "results"]
    assert_refused(alone(shell, *rerun, "--seed", 8), "--seed 8 may hide")
    rerun += ["--seed", 7]
    assert_refused(alone(shell, *rerun, "--subcase=a"), "other subcases")
    assert_refused(alone(shell, *rerun, "--suite", "good"), "leave out bad/vectors")
    assert_refused(shell.run(DTEST, "--backend", "mpi", *rerun), "no test bad/vectors")
    assert_refused(shell.launch(2, SAMPLES, *rerun), "had 1 rank")
    assert_refused(shell.launch(1, SAMPLES, *rerun, "--env-matrix"), "--env-matrix")
    assert_refused(alone(shell, "--rerun-failed", "nowhere"), "no journal in nowhere")
    assert {path: path.read_bytes() for path in files} == files

    journal = shell.folder / "results/journal.jsonl"
    journal.write_text(journal.read_text().replace('"backend":"mpi"', '"backend":"nccl"'))
    assert_refused(alone(shell, *rerun), "pass --backend nccl")


def test_fail_on_skip_spares_only_what_the_backend_never_supports(shell):
    job = shell.mpirun(2, SAMPLES, "--suite", "good", "--fail-on-skip")
    assert (job.code, ids(job, "failed")) == (1, ["good/needs a cluster", "good/skips itself"]), job
    assert "no reason" in job.failures[1]["message"] and "--fail-on-skip" in job.failures[1]["rerun"]
    spared = ["--suite", "comm,alltoall", "--level", "smoke", "--case", "alltoall/*", "--case", "*shrink*"]
    no_form = ["--case", "alltoall/uneven/exact/dtype=int8,count=1,layout=inplace"]
    job = shell.mpirun(3, DTEST, *spared, *no_form, "--fail-on-skip")
    assert ids(job, "failed") == ["dtest/selection"] and "skipped" in job.statuses, job


def test_github_gets_each_finding_once_with_its_place(shell):
    (shell.folder / "summary.md").write_text("earlier\n")
    job = shell.mpirun(2, SAMPLES, "--case", "bad/vectors", *UNSCALED, env=GITHUB)
    source = "framework/tests/programs/samples.cpp"
    lines = (ROOT / source).read_text().splitlines()
    line = 1 + next(number for number, text in enumerate(lines) if '"vectors"' in text)
    found = annotations(job)
    assert len(found) == job.out.count("\nfailed  ") < len(job.failures), job
    assert found[-1].startswith(f"::error file={source},line={line},title=bad/vectors%3A assertion"), job
    assert summary(shell).startswith("earlier\n") and summary(shell).count("## dtest FAILED") == 1

    assert annotations(shell.run(SAMPLES, "report", "results", env=GITHUB)) == found
    assert not annotations(shell.run(SAMPLES, "report", "results", env=GITHUB | {"DTEST_GITHUB": "off"}))
    assert not annotations(alone(shell, "--case", "bad/vectors", "--github", "off", env=GITHUB))
    assert summary(shell).count("## dtest FAILED") == 2


def test_a_tests_text_stays_text(shell):
    job = alone(shell, "--suite", "text", env=GITHUB)
    assert len(annotations(job)) == 2 and "##[" not in job.out, job
    assert re.search("%0A *::error::planted%0A", annotations(job)[0])
    assert set(re.findall(r"(?<!\\)<[^>]*>", summary(shell))) == {"<pre>", "</pre>"}
    assert len(summary(shell)) < 10_000


def test_a_summary_that_cannot_be_written_is_a_warning(shell):
    job = alone(shell, "--case", "good/plain doctest", env=GITHUB | {"GITHUB_STEP_SUMMARY": "no/folder"})
    assert job.code == 0 and "no step summary" in job.err and not annotations(job), job


def test_a_matrix_stops_early_and_reports_to_github_once(shell):
    matrix = ["--case", "bad/vectors", "--env-matrix", "SETTING=a,b"]
    job = shell.launch(1, SAMPLES, *matrix, "--fail-fast", env=GITHUB)
    assert (job.code, job.statuses, len(annotations(job))) == (1, ["failed", "not_run"], 1), job
    assert summary(shell).count("## dtest ") == 1
    assert shell.run(SAMPLES, "report", "results").code == 1
    assert_refused(alone(shell, "--rerun-failed", "results"), "results/env-matrix/1")
