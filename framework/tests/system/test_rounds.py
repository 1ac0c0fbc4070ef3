"""`dtest launch bench`, and --baseline."""

import json
import shutil
import statistics

import pytest
from harness import BUILD, DTEST, HAS_NCCL, MPIRUN, assert_refused, timed_fault

CASES = ["--suite", "allreduce", "--count", "1024,2048", "--trials", 3, "-n", 1, "-w", 1]


def launch(shell, *arguments, **options):
    return shell.launch(2, DTEST, *CASES, *arguments, command="bench", **options)


def test_rounds_become_one_result(shell):
    job = launch(shell, "--rounds", 3)
    assert job.code == 0 and job.statuses == ["passed"] * 2, job
    timing = job.results["cases"][0]["timing"]
    assert [len(samples) for samples in timing["launches"]] == [3, 3, 3] and timing["calls"] == 1
    assert timing["median_us"] == pytest.approx(statistics.median(map(statistics.median, timing["launches"])))
    assert list(shell.folder.glob("results/**/junit.xml")) == [shell.folder / "results/junit.xml"]

    before = (shell.folder / "results/results.json").read_text()
    for slip in (["-d", "flaot"], ["--case", "nothing*"], ["--rounds", 0], ["--baseline", "results"]):
        assert_refused(launch(shell, *slip), str(slip[0]))
    assert_refused(launch(shell, "--count", "4000G"), "memory")
    assert_refused(launch(shell, "--baseline", "results/rounds"), "would replace")
    compared = shell.run(DTEST, "compare", "results", "results", "--results", "results/rounds/2")
    assert_refused(compared, "would overwrite")
    assert_refused(launch(shell, "--trace", "t.json"), "--rounds 1")
    assert (shell.folder / "results/results.json").read_text() == before

    more = launch(shell, "--rounds", 4, "--resume").results["cases"][0]["timing"]["launches"]
    assert more[:3] == timing["launches"] and len(more) == 4
    assert launch(shell, "--rounds", 1, "--resume").results["cases"][0]["timing"]["launches"] == more


def test_a_matrix_shows_each_combinations_figures(shell):
    job = launch(shell, "--env-matrix", "A=1,2")
    assert job.code == 0 and [line[-3:] for line in job.out.splitlines() if " 4096 " in line] == [
        "A=1",
        "A=2",
    ], job
    assert_refused(launch(shell, "--env-matrix", "A=1,2", "--min-effect", "5%"), "--baseline")


def test_a_combination_that_cannot_start_is_rerun_as_a_benchmark(shell):
    job = launch(shell, "--env-matrix", "A=1", "--launcher", "false")
    assert job.code == 2 and " bench --backend=mpi " in job.failures[0]["rerun"], job


def test_a_case_that_hangs_is_listed_and_the_rest_go_on(shell):
    job = launch(shell, "--rounds", 2, "-T", 4, env=timed_fault("hang", 1024, after=2))
    bad, good = job.results["cases"]
    assert job.code == 1 and bad["failures"][0]["kind"] == "hang" and f"failed: {bad['id']}" in job.out, job
    assert "launches" not in bad["failures"][0]["message"] and len(good["timing"]["launches"]) == 2


@pytest.mark.parametrize("rounds", [[], ["--rounds", 1]])
def test_a_baseline_fails_the_run_that_is_slower(shell, rounds):
    def run(*arguments, env=None):
        return shell.mpirun(
            2, DTEST, *CASES, *rounds, *arguments, command="bench", launch=bool(rounds), env=env
        )

    assert run().code == 0
    # Times that no load can overturn: the first case was far faster, and the second far slower.
    results = json.loads((shell.folder / "results/results.json").read_text())
    for case, time in zip(results["cases"], (0.001, 1e9), strict=True):
        case["timing"]["launches"] = [[time]]
    (shell.folder / "old.json").write_text(json.dumps(results))
    job = run("--baseline", "old.json")
    assert job.code == 1 and [failure["kind"] for failure in job.failures] == ["slow"], job
    assert [case["verdict"] for case in job.results["comparison"]["cases"]] == ["slower", "faster"]
    assert shell.run(DTEST, "report", "results").code == 1
    assert run("--baseline", "old.json", "--exclude", "*count=1024*").code == 0
    results["cases"][0]["id"] = results["cases"][0]["id"].replace("count=1024", "count=4096")
    (shell.folder / "old.json").write_text(json.dumps(results))
    job = run("--baseline", "old.json")
    assert job.code == 1 and "count=4096" in job.failures[0]["message"], job


def test_a_run_is_held_to_its_own_hosts_part_of_a_baseline(shell):
    command = [DTEST, "bench", "--backend", "mpi", "--count", 8, "--trials", 1, "--results", "results"]
    results = shell.run(*command, "--suite", "allreduce,broadcast").results
    (shell.folder / "fleet").mkdir()
    for host, time in ((results["ranks"][0]["host"], 1e9), ("another", 0.001)):
        results["ranks"][0]["host"] = host
        for case in results["cases"]:
            case["timing"]["launches"] = [[time]]
        (shell.folder / f"fleet/{host}.json").write_text(json.dumps(results))
    job = shell.run(*command, "--suite", "allreduce", "--baseline", "fleet")
    assert job.code == 0 and "selection leaves out 1 case" in job.out, job


@pytest.mark.skipif(not HAS_NCCL, reason="needs the stand-in")
def test_two_libraries_take_turns(shell):
    for name in "ab":
        shutil.copytree(BUILD / "standin", shell.folder / name)
    command = [DTEST, "launch", "-np", 2, "--launcher", MPIRUN, "bench", *CASES, "--results", "results"]
    job = shell.run(*command, "--rounds", 2, "--nccl-lib", "a", "--nccl-lib", "b")
    assert [line[-1] for line in job.out.splitlines() if line.startswith("dtest: round")] == list("abba"), job
    comparison = job.results["comparison"]
    assert (comparison["old"], comparison["new"]) == (
        {"label": "a", "launches": 2},
        {"label": "b", "launches": 2},
    )
    assert job.code == job.results["exit_code"] and len(comparison["cases"]) == 2
    assert json.loads((shell.folder / "results/new/results.json").read_text())["backend"]["name"] == "nccl"
    assert_refused(shell.run(*command, "--nccl-lib", "a", "--nccl-lib", "c"), "no libnccl.so.2 in c")
    assert_refused(
        shell.run(*command, "--nccl-lib", "a", "--nccl-lib", "b", "--resume", "-c", 2), "another plan"
    )
    assert json.loads((shell.folder / "results/results.json").read_text())["comparison"] == comparison
    assert_refused(shell.launch(2, DTEST, "--rounds", 2), "launch bench")
