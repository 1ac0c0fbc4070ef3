"""A program's own main, set-up, axes, fixtures and benchmarks; GoogleTest's tests; and CTest's entries."""

import re
from pathlib import Path

from harness import BUILD, MPIRUN, assert_refused

OWN = BUILD / "tests/own_main"
GOOGLETESTS = BUILD / "tests/googletests"
ROOT = Path(__file__).parents[3]


def points_of(job):
    return re.findall(r"point: (.*)", job.out)


def test_a_program_has_its_own_main_axes_and_fixtures(shell):
    job = shell.mpirun(3, OWN)
    assert (job.code, job.statuses) == (0, ["passed"] * 16), job
    assert len(set(points_of(job))) == 8 and "pull <&> wait|1|128|8" in points_of(job), job
    assert job.out.count("torn down") == 3, job
    assert {Path(case.get("file")).name for case in job.junit.iter("testcase")} == {"own_main.cpp"}


def test_each_id_of_a_named_axis_selects_its_case(shell):
    last = shell.mpirun(1, OWN, "--case", "own/axes*").results["cases"][-1]["id"]
    assert points_of(shell.mpirun(1, OWN, "--case", last)) == ["pull <&> wait|1|128|8"]


def test_an_option_chooses_the_values_of_an_axis(shell):
    axes = ["--axis", "path=push", "--axis", "order=column", "--axis", "model=small", "--axis", "tile=3,5"]
    job = shell.mpirun(1, OWN, "--case", "own/axes*", *axes)
    assert job.code == 0 and points_of(job) == ["push|1|16|3", "push|1|16|5"], job
    assert_refused(
        shell.mpirun(1, OWN, "--axis", "order=diagonal"), "order=diagonal: none of the chosen tests"
    )
    assert_refused(shell.mpirun(1, OWN, "--axis", "colour=red"), "colour")
    assert_refused(shell.mpirun(1, OWN, "--axis", f"tile={2**32 + 8}"), "tile")
    whole = f"own/axes/path=push,order=row,model=small,tile={2**32 + 8}"
    assert_refused(shell.mpirun(1, OWN, "--case", whole), "cannot hold")


def test_a_decorator_holds_for_a_fixture(shell):
    job = shell.mpirun(2, OWN, "--case", "*fixture*")
    assert job.statuses == ["passed", "passed", "skipped"], job


def test_a_failed_set_up_or_tear_down_is_no_pass(shell):
    on_rank_1 = '[ "${OMPI_COMM_WORLD_RANK:-$PMI_RANK}" = 0 ] || export FAIL_IN=set_up; exec "$@"'
    command = ["sh", "-c", on_rank_1, "sh", OWN, "--backend=mpi", "--results=results"]
    job = shell.spawn(MPIRUN, "-np", 2, *command).wait_for_ranks()
    assert job.code == 2 and not points_of(job), job
    assert re.search(r"rank 1 .*set_up threw the licence server is away", job.out), job
    job = shell.mpirun(2, OWN, "--case", "own/program", env={"FAIL_IN": "tear_down"})
    assert job.code == 1 and "the licence server is away" in job.failures[0]["message"], job


def bench(shell, *arguments, **options):
    return shell.mpirun(4, OWN, "-n", 5, "-w", 1, *arguments, command="bench", **options)


def test_any_operation_is_timed_scaled_and_compared(shell):
    job = bench(shell, "--case", "own/transpose*", "-b", "1K", "-e", "4K", "-f", 4)
    assert (job.code, job.statuses) == (0, ["passed"] * 2), job
    (shell.folder / "results").rename(shell.folder / "before")
    job = bench(shell, "--case", "own/transpose*", "-b", "4K", "-e", "4K", "--scaling", "strong")
    assert job.code == 0 and len(job.statuses) == 3 and "efficiency" in job.out, job
    assert "own/transpose" in shell.run(OWN, "compare", "before", "before").out


def test_a_benchmark_with_a_wrong_result_or_without_timing_fails(shell):
    job = bench(shell, "--case", "own/transpose*", "-b", "1K", "-e", "1K", env={"FAIL_IN": "bench"})
    assert (job.code, job.statuses) == (1, ["failed"]), job
    job = bench(shell, "--case", "own/forgetful*", "-b", "1K", "-e", "1K")
    assert job.code == 1 and "bench.time" in job.out, job


def test_googletests_run_on_every_rank(shell):
    job = shell.mpirun(3, GOOGLETESTS, "--exclude", "Hangs")
    assert {case["id"]: case["status"] for case in job.results["cases"]} == {
        "Sums/AddUp": "passed",
        "Small/Sizes/ArePositive/0": "passed",
        "Small/Sizes/ArePositive/1": "passed",
        "Skips/OnAllRanks": "skipped",
        "Skips/DISABLED_Old": "skipped",
        "Fails/OnRank1": "failed",
        "Fails/BeforeACollective": "failed",
        "Fails/ByThrowing": "failed",
    }, job
    assert [failure["culprits"] for failure in job.failures] == [[1], [2], [1]], job
    assert job.code == 1 and "a detail" in job.out and "out of luck" in job.out, job


def test_a_googletest_has_a_deadline(shell):
    job = shell.start(3, GOOGLETESTS, "--suite", "Hangs", "--timeout", 2).wait_for_ranks()
    assert [(failure["kind"], failure["culprits"]) for failure in job.failures] == [("hang", [1])], job


def test_ctest_gets_an_entry_for_each_test_and_rank_count(shell):
    (shell.folder / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.25)
        project(user NONE)
        enable_testing()
        set(MPIEXEC_EXECUTABLE "{MPIRUN}")
        include("{ROOT}/cmake/AddTest.cmake")
        add_executable(mine IMPORTED)
        set_target_properties(mine PROPERTIES IMPORTED_LOCATION "{GOOGLETESTS}")
        dtest_discover_tests(mine RANKS 1 2 ARGS --backend mpi)
    """)
    assert shell.run("cmake", "-B", "build").code == 0
    job = shell.run("ctest", "--test-dir", "build", "-R", "AddUp|Fails/OnRank1|OnAllRanks.np1")
    assert dict(re.findall(r"#\d+: (\S+) [.]* *\**(\w+)", job.out)) == {
        "mine.Sums/AddUp.np1": "Passed",
        "mine.Sums/AddUp.np2": "Passed",
        "mine.Skips/OnAllRanks.np1": "Skipped",
        "mine.Fails/OnRank1.np1": "Passed",
        "mine.Fails/OnRank1.np2": "Failed",
    }, job
    assert "Total Tests: 18" in shell.run("ctest", "--test-dir", "build", "-N").out
