"""Random faults at random moments, under `dtest launch`. CHAOS_FAULTS and CHAOS_SEED choose another run."""

import os
import random

import pytest
from harness import BACKENDS, FAULTS
from test_faults import FATAL, RELEASED, UNHEARD

RANKS = 4
AT_ANY_MOMENT = ["kill", "stop", "abort", "segfault", "_exit"]
ASSERTIONS = {name for name, (kind, _) in RELEASED.items() if kind == "assertion"}


@pytest.mark.parametrize("backend", BACKENDS)
def test_no_hang_no_lost_result_and_the_guilty_rank_alone_is_blamed(shell, backend):
    count = int(os.environ.get("CHAOS_FAULTS", 20)) // len(BACKENDS)
    draw = random.Random(f"{os.environ.get('CHAOS_SEED', 1)} {backend}")
    schedule = []
    for _ in range(count):
        sudden = draw.random() < 0.35
        name = draw.choice(AT_ANY_MOMENT if sudden else [*RELEASED, *FATAL])
        schedule.append(
            (name, draw.randrange(RANKS), draw.randrange(8), draw.randrange(1, 300_000) if sudden else 0)
        )
        schedule += [("none", 0, 0, 0)] * draw.randrange(3)

    chaos = "".join(" ".join(map(str, step)) + "\n" for step in schedule)
    arguments = ["--suite", "chaos", "--timeout", 1.5, "--max-restarts", count]
    job = shell.launch(
        RANKS, FAULTS, *arguments, backend=backend, env={"CHAOS": chaos}, seconds=60 + 15 * count
    )
    assert job.code == 1, job
    assert job.statuses == ["passed" if step[0] == "none" else "failed" for step in schedule], job

    named = 0
    for (name, rank, due, _), case in zip(schedule, job.results["cases"], strict=True):
        blamed = {culprit for failure in case["failures"] for culprit in failure["culprits"]}
        named += bool(blamed)
        if name in ASSERTIONS and due > 0:
            # An earlier round's data from another rank may be the cause, so the rank is only a witness.
            assert not blamed and [each["seen_by"] for each in case["failures"]] == [[rank]], (
                name,
                rank,
                case,
            )
        else:
            guilty = set() if name == "none" else {rank}
            assert blamed == guilty or (not blamed and name in UNHEARD), (name, rank, case)
    print(f"\n{backend}: the culprit was named in {named} of {count}")
