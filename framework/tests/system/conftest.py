import os

import pytest

pytest.register_assert_rewrite("harness")


def pytest_configure():
    """On two busy cores, a job's ranks spin on one while the rank they wait for stands in line on the other.

    That doubles the work, so the groups with long jobs keep to one core each.
    """
    cores = sorted(os.sched_getaffinity(0))
    if "TEST_CORE" in os.environ and len(cores) == 2:
        os.sched_setaffinity(0, {cores[int(os.environ["TEST_CORE"])]})
        os.environ.update(OMPI_MCA_mpi_yield_when_idle="1", OMPI_MCA_hwloc_base_binding_policy="none")


@pytest.fixture
def shell(tmp_path):
    from harness import Shell

    made = Shell(tmp_path)
    yield made
    for job in made.jobs:
        job.kill()
