import pytest

pytest.register_assert_rewrite("harness")


@pytest.fixture
def shell(tmp_path):
    from harness import Shell

    made = Shell(tmp_path)
    yield made
    for job in made.jobs:
        job.kill()
