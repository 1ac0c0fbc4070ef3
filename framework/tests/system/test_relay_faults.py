"""Scores dtest on the faults of relay_mpi, which were devised without sight of its rules.

Each fault meets one case that is known to show it, and a few get a reproducer. With RELAY_FULL=1 each meets
its collective's whole suite, and every repeatable one gets a reproducer.
"""

import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import BUILD, DTEST, Shell
from reproducers import compile_program, reproduce, run_program

FOLDER = Path(__file__).parent.parent / "relay_mpi"
FAULTS = json.loads((FOLDER / "faults.json").read_text())
CASES = json.loads((FOLDER / "cases.json").read_text())
FULL = os.environ.get("RELAY_FULL") == "1"
LAYER = {"LD_PRELOAD": BUILD / "tests/librelay_mpi.so"}
# Of an earlier call, of the data, of the addresses, of a stray read, and of the group's order.
REPRODUCED = {"stale_kernel", "quieted_nan", "stale_registration", "padded_load", "world_order"}


@dataclass
class Score:
    fault: dict
    caught: bool
    culprits: list
    links: set
    reproduced: bool | None


def score(shell, fault):
    sound = LAYER | fault["env"]
    env = sound | {"RELAY_FAULT": fault["name"]}
    whole = ["--suite", f"{fault['collectives'][0]},subgroups"]
    one = ["--case", CASES[fault["name"]], "--repeat", 1 if fault["repeatable"] else 50]
    job = shell.mpirun(5, DTEST, *(whole if FULL else one), env=env, seconds=600)
    links = {tuple(each["link"]) for each in job.failures if "link" in each}
    reproduced = None
    if fault["repeatable"] if FULL else fault["name"] in REPRODUCED:
        reproduced = reproduce(shell, 5, env).code == 0
    if reproduced:
        compile_program(shell, "shown.c")
        reproduced = [run_program(shell, 5, each).code for each in (env, sound)] == [1, 0]
    return Score(fault, job.code == 1, job.results["culprits"], links, reproduced)


@pytest.fixture(scope="module")
def scores(tmp_path_factory):
    return {fault["name"]: score(Shell(tmp_path_factory.mktemp("fault")), fault) for fault in FAULTS}


def test_the_layer_is_sound_without_a_fault(shell):
    job = shell.mpirun(5, DTEST, "--suite", "subgroups", env=LAYER | {"RELAY_HOSTS": "a,a,b,b,c"})
    assert job.code == 0, job


def test_all_are_caught(scores):
    assert len(scores) == 30 and [name for name, each in scores.items() if not each.caught] == []


def test_no_innocent_rank_is_convicted(scores):
    for name, each in scores.items():
        guilty = each.fault["ranks"] if each.fault["cause"] == "rank" else []
        assert set(each.culprits) <= set(guilty), name
        assert all(set(each.fault["ranks"]) & set(link) for link in each.links), name


def test_nine_in_ten_of_those_that_one_rank_causes_convict_it(scores):
    of_ranks = {name: each for name, each in scores.items() if each.fault["cause"] == "rank"}
    missed = [name for name, each in of_ranks.items() if each.culprits != each.fault["ranks"]]
    print(f"\nconvicted: {len(of_ranks) - len(missed)} of {len(of_ranks)}; missed: {missed}")
    assert len(missed) <= len(of_ranks) // 10, missed


def test_each_bad_link_is_named(scores):
    for name, each in scores.items():
        assert each.fault["cause"] != "link" or each.links == {tuple(each.fault["ranks"])}, name


def test_nine_in_ten_give_a_reproducer(scores):
    tried = {name: each.reproduced for name, each in scores.items() if each.reproduced is not None}
    missed = [name for name, reproduced in tried.items() if not reproduced]
    print(f"\nreproduced: {len(tried) - len(missed)} of {len(tried)}; missed: {missed}")
    assert len(tried) >= 5 and len(missed) <= len(tried) // 10, missed
