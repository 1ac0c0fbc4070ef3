"""A platform, a backend and a fixture that are written outside the tree: programs/outside.cpp."""

from harness import BUILD, assert_refused

OUTSIDE = BUILD / "tests/outside"


def test_a_platform_gets_its_devices_bound_and_its_data_checked(shell):
    job = shell.mpirun(3, OUTSIDE, "--suite", "toy", backend="toy")
    assert job.code == 0 and job.statuses == ["passed"] * 22, job
    assert job.results["platform"] == "toy"
    assert [rank["uuid"] for rank in job.results["ranks"]] == ["toy-0", "toy-1", "toy-2"]


def test_a_stray_write_on_its_device_is_found(shell):
    job = shell.mpirun(3, OUTSIDE, "--case", "toy/gathers", backend="toy", env={"TOY_SPILLS": 1})
    assert job.statuses == ["failed"] * 21, job
    assert {(each["kind"], *each["suspects"]) for each in job.failures} == {("wrong_data", 1)}


def test_it_has_only_so_many_devices(shell):
    assert_refused(shell.mpirun(5, OUTSIDE, backend="toy"), "no GPU is left for rank 4")


def test_a_fixture_can_fail_its_case(shell):
    job = shell.mpirun(2, OUTSIDE, "--suite", "lazy")
    assert job.code == 1 and "outside.cpp" in job.failures[0]["site"] and "2 calls too few" in job.out, job
