"""The bounds of lossy collectives and of operations pass what is right, and fail what is a step worse."""

import pytest
from harness import BUILD

SUBJECTS = BUILD / "tests/subjects"

# What a subject claims, and what a worse one does instead.
STEPS = [
    ("dtype=bfloat16 accumulator=float32", "accumulator=bfloat16"),
    ("dtype=float16 accumulator=float32", "accumulator=float16"),
    ("accumulator=float16 largest=60000", "accumulator=bfloat16"),
    ("bits=8 block=32", "bits=7"),
    ("bits=4 block=32", "bits=3"),
    ("bits=8 block=32", "block=64"),
    ("bits=8 block=32 scale=bfloat16", "scale=float16"),
    ("bits=12 block=32", "scale=float8_e5m2"),
    ("bits=8 block=32", "algorithm=two_shot"),
    ("bits=8 block=32 algorithm=two_shot", "bits=7"),
    ("bits=8 block=32 algorithm=ring", "bits=7"),
    ("block=32 code=float8_e4m3", "code=float8_e5m2"),
    ("relative=0.001", "relative=0.002"),
    ("relative=0.001", "finite=only"),
    ("accumulator=float16 largest=60000", "finite=only"),
]


def run(shell, claims, does, *arguments):
    env = {"CLAIMS": claims, "DOES": f"{does} {claims}"}
    sweep = ["--suite", "lossy", "--count", 4096, "--ranks", 4, "--mode", "blocking"]
    return shell.mpirun(4, SUBJECTS, *sweep, "--experiment-time", 0, *arguments, env=env)


@pytest.mark.parametrize("claims", dict(STEPS))
def test_what_does_as_it_claims_passes(shell, claims):
    job = run(shell, claims, "")
    assert job.code == 0 and set(job.statuses) == {"passed"}, job


@pytest.mark.parametrize(("claims", "does"), STEPS)
def test_what_is_a_step_worse_fails(shell, claims, does):
    job = run(shell, claims, does, "--exclude", "*all_gather*", "--layout", "aligned")
    assert job.code == 1 and {failure["kind"] for failure in job.failures} == {"wrong_data"}, job


def test_a_codec_keeps_a_nan_or_says_that_it_does_not(shell):
    job = run(shell, "bits=8 block=32", "finite=only", "--exclude", "*all_gather*", "--layout", "aligned")
    assert job.code == 1 and "NaN or infinity lost" in job.out and "keeps_non_finite" in job.out, job
    job = run(shell, "bits=8 block=32 finite=only", "", "--exclude", "*all_gather*", "--layout", "aligned")
    assert job.code == 0, job


def test_a_scale_that_is_too_narrow_is_named(shell):
    job = run(shell, "bits=8 block=32 scale=float16", "", "--exclude", "*all_gather*", "--layout", "aligned")
    assert job.code == 1 and "its float16 scale ends at values of 8.32e+06" in job.out, job


def test_moved_data_has_the_codecs_bound_too(shell):
    job = run(shell, "bits=8 block=32", "bits=7", "--exclude", "*all_reduce*")
    assert job.code == 1 and "lost precision" in job.out, job


def test_an_operation_gets_poison_guards_and_a_diagnosis(shell):
    job = shell.mpirun(2, SUBJECTS, "--suite", "operation")
    assert job.case("operation/softmax/slip=none")["status"] == "passed", job
    assert job.case("operation/silu that overflows")["status"] == "passed", job
    assert "zeros would pass" in job.case("operation/a bound that says nothing")["failures"][0]["message"], (
        job
    )
    for slip, words in {
        "unwritten": "output never written in 1",
        "past_the_end": "a write after 'y'",
        "changed_input": "'x' was changed, first in element 3",
        "stale": "it is the result for the data before renew()",
        "unverified": "never verified",
        "no_reference": "no finite value and bound for element 0 of 'y'",
    }.items():
        assert words in job.case(f"operation/softmax/slip={slip}")["failures"][0]["message"], job
