"""Faults for the PMPI layer to plant, each with the right diagnosis.

A label follows from what the fault does, and never from what dtest says of it. The right culprit is the
fault's rank, or none if all ranks have it. The labels are model-labelled.
"""

from dataclasses import dataclass

from harness import FAULTY_MPI


def faulty(kind, **aim):
    """The variables that plant a fault; faulty_mpi/README.md gives the kinds and the aim."""
    variables = {f"FAULTY_MPI_{name.upper()}": value for name, value in aim.items() if value is not None}
    return FAULTY_MPI | {"FAULTY_MPI": kind, "OMPI_MCA_odls_base_sigkill_timeout": 0} | variables


SITES = {
    "drop": "missing contribution",
    "double": "doubled contribution",
    "unwritten": "output never written",
    "stale": "stale data",
    "leftover": "stale data",
    "swap": "misplaced block",
    "shift": "misplaced block",
    "wrong_share": "misplaced block",
    "flip": "flipped bit",
    "garbage": "unexplained",
    "narrow": "lost precision",
    "unscaled": "unscaled average",
    "saturate": "saturation",
    "clamp": "saturation",
    "round_differently": "outputs differ between ranks",
    "write_before": "write before the {buffer}",
    "write_after": "write after the {buffer}",
    "write_unused": "write to an unused buffer",
    "change_input": "changed input",
}


@dataclass(frozen=True)
class Planted:
    collective: str
    kind: str
    side: str
    rank: int | None
    extent: str
    dtype: str
    peer: int | None = None
    role: str | None = None

    @property
    def site(self):
        return SITES[self.kind].format(buffer="input" if self.side == "sender" else "output")

    @property
    def env(self):
        names = ("collective", "side", "rank", "extent", "peer", "role")
        return faulty(self.kind, **{name: getattr(self, name) for name in names})

    def __str__(self):
        rank = "all" if self.rank is None else self.rank
        peer = None if self.peer is None else f"peer{self.peer}"
        words = (self.collective, self.kind, f"{self.side}_{rank}", self.role, peer, self.extent, self.dtype)
        return "-".join(filter(None, words))


SENDER, RECEIVER, ALL = "sender", "receiver", None

PLANTED = [
    Planted("allreduce", "drop", SENDER, 0, "range", "float32"),
    Planted("allreduce", "drop", SENDER, 3, "element", "int32"),
    Planted("allreduce", "drop", RECEIVER, 1, "range", "int64", peer=3),
    Planted("allreduce", "double", SENDER, 2, "all", "float64"),
    Planted("allreduce", "unwritten", RECEIVER, 1, "range", "bfloat16"),
    Planted("allreduce", "stale", RECEIVER, 2, "all", "float32"),
    Planted("allreduce", "stale", SENDER, 1, "range", "int32"),
    Planted("allreduce", "swap", RECEIVER, ALL, "all", "int16"),
    Planted("allreduce", "flip", RECEIVER, 0, "element", "float16"),
    Planted("allreduce", "narrow", SENDER, ALL, "all", "float32"),
    Planted("allreduce", "narrow", RECEIVER, 3, "all", "float64"),
    Planted("allreduce", "unscaled", RECEIVER, ALL, "all", "float32"),
    Planted("allreduce", "saturate", RECEIVER, ALL, "all", "int32"),
    Planted("allreduce", "round_differently", RECEIVER, 2, "all", "float32"),
    Planted("allreduce", "write_before", RECEIVER, 0, "element", "int8"),
    Planted("allreduce", "change_input", SENDER, 3, "range", "uint32"),
    Planted("allreduce", "garbage", RECEIVER, 1, "range", "float32"),
    Planted("allreduce", "garbage", SENDER, 2, "range", "int32"),
    Planted("broadcast", "unwritten", RECEIVER, 2, "all", "uint8"),
    Planted("broadcast", "stale", SENDER, 0, "all", "float32"),
    Planted("broadcast", "shift", SENDER, 3, "range", "int32"),
    Planted("broadcast", "flip", SENDER, 2, "element", "float64"),
    Planted("broadcast", "flip", RECEIVER, 3, "element", "int32", peer=0),
    Planted("broadcast", "narrow", SENDER, 0, "all", "float32"),
    Planted("broadcast", "write_after", RECEIVER, 1, "all", "float16"),
    Planted("broadcast", "garbage", SENDER, 1, "range", "int64"),
    Planted("reduce", "drop", SENDER, 2, "all", "float32", peer=0),
    Planted("reduce", "drop", RECEIVER, 0, "all", "float32", peer=2),
    Planted("reduce", "drop", SENDER, 3, "range", "int64", role="root"),
    Planted("reduce", "double", SENDER, 0, "range", "int32", role="root"),
    Planted("reduce", "unwritten", RECEIVER, 0, "element", "float64"),
    Planted("reduce", "stale", RECEIVER, 1, "range", "int32"),
    Planted("reduce", "flip", RECEIVER, 2, "range", "uint32"),
    Planted("reduce", "narrow", SENDER, ALL, "all", "float64"),
    Planted("reduce", "unscaled", RECEIVER, ALL, "all", "float64"),
    Planted("reduce", "write_unused", RECEIVER, 1, "element", "float32"),
    Planted("reduce", "write_after", SENDER, 3, "element", "int16"),
    Planted("reduce", "garbage", SENDER, 1, "element", "int64", role="other"),
    Planted("allgather", "unwritten", RECEIVER, 3, "all", "float32", peer=1),
    Planted("allgather", "stale", SENDER, 2, "all", "bfloat16"),
    Planted("allgather", "leftover", RECEIVER, 0, "all", "int32"),
    Planted("allgather", "swap", RECEIVER, 0, "all", "int32", peer=1),
    Planted("allgather", "swap", RECEIVER, ALL, "all", "int8", peer=0),
    Planted("allgather", "flip", SENDER, 0, "element", "uint8"),
    Planted("allgather", "flip", RECEIVER, 2, "element", "float32"),
    Planted("allgather", "narrow", SENDER, 3, "range", "float64"),
    Planted("allgather", "write_after", RECEIVER, ALL, "element", "int64"),
    Planted("allgather", "change_input", SENDER, 1, "element", "float16"),
    Planted("allgather", "garbage", SENDER, 1, "all", "float32"),
    Planted("allgather", "garbage", RECEIVER, 3, "range", "int32", peer=1),
    Planted("reducescatter", "drop", SENDER, 1, "all", "int32"),
    Planted("reducescatter", "drop", SENDER, 0, "all", "float64", peer=2),
    Planted("reducescatter", "drop", RECEIVER, 2, "all", "float64", peer=0),
    Planted("reducescatter", "double", SENDER, 3, "element", "float32"),
    Planted("reducescatter", "unwritten", RECEIVER, ALL, "range", "int8"),
    Planted("reducescatter", "stale", RECEIVER, 3, "all", "float16"),
    Planted("reducescatter", "wrong_share", RECEIVER, 2, "all", "int64"),
    Planted("reducescatter", "narrow", RECEIVER, ALL, "all", "float32"),
    Planted("reducescatter", "unscaled", RECEIVER, 1, "all", "float32"),
    Planted("reducescatter", "clamp", RECEIVER, ALL, "all", "int32"),
    Planted("reducescatter", "write_before", SENDER, 2, "all", "float32"),
    Planted("reducescatter", "garbage", SENDER, 0, "range", "uint64", peer=3),
    Planted("alltoall", "unwritten", RECEIVER, 0, "range", "int16"),
    Planted("alltoall", "stale", SENDER, 3, "all", "int64"),
    Planted("alltoall", "swap", SENDER, 2, "all", "float32", peer=0),
    Planted("alltoall", "swap", RECEIVER, 3, "all", "float16", peer=1),
    Planted("alltoall", "flip", SENDER, 1, "element", "int32", peer=2),
    Planted("alltoall", "flip", RECEIVER, 2, "element", "int32", peer=1),
    Planted("alltoall", "narrow", RECEIVER, 1, "all", "float32"),
    Planted("alltoall", "write_before", RECEIVER, 3, "all", "float64"),
    Planted("alltoall", "garbage", SENDER, 0, "range", "uint8"),
    Planted("alltoallv", "unwritten", RECEIVER, 2, "all", "float32", peer=0),
    Planted("alltoallv", "shift", RECEIVER, 1, "all", "int32"),
    Planted("alltoallv", "flip", SENDER, 3, "range", "bfloat16"),
    Planted("alltoallv", "write_unused", RECEIVER, 0, "element", "int64"),
    Planted("alltoallv", "change_input", SENDER, 2, "all", "int8", peer=1),
    Planted("gather", "unwritten", RECEIVER, 0, "all", "int32", peer=2),
    Planted("gather", "stale", RECEIVER, 3, "all", "float64"),
    Planted("gather", "swap", RECEIVER, 0, "all", "bfloat16", peer=1),
    Planted("gather", "flip", RECEIVER, 1, "element", "int64"),
    Planted("gather", "narrow", SENDER, 2, "all", "float32", role="root"),
    Planted("gather", "write_unused", RECEIVER, 2, "element", "uint8"),
    Planted("gather", "change_input", SENDER, 1, "range", "float32", role="other"),
    Planted("gather", "garbage", SENDER, 3, "all", "int32", peer=0),
    Planted("scatter", "unwritten", RECEIVER, 1, "element", "float32"),
    Planted("scatter", "stale", SENDER, 0, "range", "int32"),
    Planted("scatter", "swap", SENDER, 3, "all", "int64", peer=0),
    Planted("scatter", "flip", SENDER, 0, "element", "float16"),
    Planted("scatter", "shift", SENDER, 0, "all", "float32", peer=2),
    Planted("scatter", "shift", RECEIVER, 2, "all", "float32", peer=0),
    Planted("scatter", "write_after", SENDER, 0, "all", "int8"),
    Planted("scatter", "garbage", SENDER, 2, "all", "float64"),
    Planted("sendrecv", "unwritten", RECEIVER, 0, "range", "float32"),
    Planted("sendrecv", "stale", SENDER, 1, "all", "int32"),
    Planted("sendrecv", "shift", RECEIVER, 2, "range", "int64"),
    Planted("sendrecv", "flip", SENDER, 3, "element", "float32"),
    Planted("sendrecv", "write_after", RECEIVER, 3, "element", "bfloat16"),
    Planted("sendrecv", "change_input", SENDER, 0, "element", "int16"),
    Planted("sendrecv", "garbage", SENDER, 1, "range", "int32", peer=2),
    Planted("sendrecv", "garbage", RECEIVER, 2, "range", "int32", peer=1),
]
