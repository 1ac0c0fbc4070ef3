"""Made-up journals, for runs that are too large or too odd to make for real."""

import json
import random
from itertools import groupby, product

RERUN = "mpirun -np 4 ./dtest"


def write(folder, cases, ranks=4, sections=None, **info):
    """`cases` are (id, outcome), or with the suite and the test's name after them."""
    hosts = [{"rank": rank, "host": f"node{rank // 8}", "device": "host CPU"} for rank in range(ranks)]
    info = {"backend": "mpi", "backend_version": "made up", "rerun": RERUN, "ranks": hosts} | info
    lines = [{"type": "run", "format": 1, "cases": len(cases), "info": info}]
    for (suite, test), group in groupby(cases, lambda case: case[2:] or tuple(case[0].split("/")[:2])):
        lines.append({"type": "plan", "suite": suite, "test": test, "cases": [case[0] for case in group]})
    lines += [{"type": "result", "case": at} | case[1] for at, case in enumerate(cases) if case[1]]
    lines += [{"type": "section", "name": name, "value": value} for name, value in (sections or {}).items()]
    lines.append({"type": "end", "state": "complete", "seconds": 1.5})
    folder.mkdir(exist_ok=True)
    (folder / "journal.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))


PASSED = {"status": "passed", "seconds": 0.001}


def failed(case_id, **fields):
    failure = {"kind": "wrong_data", "site": "flipped bit", "message": f"a flipped bit in {case_id}"}
    return {"status": "failed", "failures": [failure | {"rerun": f"{RERUN} --case {case_id}"} | fields]}


def sweep(size):
    """So many ids, of one test."""
    points = product(
        range(size // 40), ("int8", "int32", "float16", "float32", "float64"), ("sum", "max"), range(1, 5)
    )
    return [f"allreduce/exact/dtype={d},op={op},count={count},ranks={n}" for count, d, op, n in points]


def timed(size, microseconds, **fields):
    noise = random.Random(size)
    samples = [round(microseconds * noise.lognormvariate(0, 0.1), 3) for _ in range(11)]
    return PASSED | {"timing": {"bytes": size, "bus_factor": 1.5, "launches": [samples]} | fields}


def bench_id(size, dtype="float32", ranks=4):
    return f"allreduce/bench/dtype={dtype},op=sum,count={size // 4},ranks={ranks}"


SIZES = [2**power for power in range(3, 27, 2)]


def comparison():
    """The third size is twice as slow."""
    cases = []
    for size in SIZES:
        old, ratio = 5 + size / 4e3, 2 if size == SIZES[2] else 1.02
        figures = {
            "old_us": old,
            "new_us": old * ratio,
            "ratio": ratio,
            "low": ratio * 0.93,
            "high": ratio * 1.08,
        }
        verdict = {"p": 0.0002, "verdict": "slower"} if ratio == 2 else {"p": None, "verdict": "same"}
        cases.append({"id": bench_id(size), "bytes": size} | figures | verdict)
    cases[-1] |= {"low": None, "high": None}
    return {
        "old": {"label": "before", "launches": 10},
        "new": {"label": "after", "launches": 10},
        "method": "Mann-Whitney",
        "verdict": "1 of 12 cases is slower",
        "geomean": 1.08,
        "differences": [{"name": "NCCL_ALGO", "old": "", "new": "Tree"}],
        "only_old": ["allgather/bench/count=2"],
        "only_new": [],
        "cases": cases,
    }


def located(ranks, bad):
    """Pairs at each power of two apart. Rank `bad` sends wrong data, one link is slow and one hung."""
    links = {
        (rank, rank ^ 2**bit): ["wrong", None] if rank == bad else ["good", 9.0 if bit < 3 else 3.0]
        for rank, bit in product(range(ranks), range(ranks.bit_length() - 1))
    }
    links |= {(0, 1): ["slow", 0.9], (2, 10): ["hung", None]}
    finding = {"part": "rank", "symptom": "corruption", "ranks": [bad], "host": f"node{bad // 8}"}
    return {
        "verdict": f"rank {bad} corrupts data",
        "findings": [finding | {"text": f"all that rank {bad} sends arrives wrong"}],
        "evidence": [f"round 1: rank {bad} to rank {bad ^ 1} was wrong"],
        "exclude": "node[1-2]",
        "rounds": 4,
        "links": [[*pair, *state] for pair, state in links.items()],
    }
