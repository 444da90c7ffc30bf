# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""libionic beside rdma-core's provider, natively."""
import random
import subprocess
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from report import CHECKOUT, Pair, Report, alternate

COST = CHECKOUT / "build/toolbox/bin/ionic-cost"
API_COST = CHECKOUT / "build/toolbox/bin/ionic-api-cost"

HOST = ["op=write", "op=write td=1", "op=write batch=16 signal=16", "op=write poll=1", "op=write sges=4",
        "op=write qps=128", "op=write qps=2000", "op=write_imm", "op=read", "op=fadd", "op=send inline=24",
        "op=send inline=200", "op=datagram", "op=recv", "op=recv batch=16", "op=srq", "op=idle", "op=write api=ex",
        "op=write api=ex batch=16 signal=16", "op=send inline=24 api=ex", "op=recv api=ex", "op=write api=ex stamps=1",
        "op=write arm=1", "op=flush"]
THREADS = ["op=write threads=own qps=2 round=2048", "op=write threads=split round=2048", "op=write shared=1"]
CMB = ["op=write place=cmb", "op=write place=express", "op=write place=express batch=16 signal=16"]
# Each workload of the C++ API, and the same work through verbs.
API = {"write": "op=write", "write-unlocked": "op=write td=1", "list": "op=write batch=64 signal=64"}
RINGING = ["op=write", "op=write batch=16 signal=16", "op=write batch=16", "op=recv batch=16", "op=datagram",
           "op=write arm=1 round=1 rounds=4096", "op=write place=express"]
FENCING = ["op=write", "op=write place=cmb", "op=write place=express", "op=send inline=200 place=express",
           "op=write place=express shared=1"]
DEPTHS = [64, 256, 4096]
AT_MOST_2_PERCENT_MORE = 0.98


def mix(choose: random.Random) -> str:
    """A workload that nobody picked."""
    op = choose.choice(["write", "write_imm", "read", "fadd", "send", "datagram", "recv"])
    batch = choose.choice([1, 1, 2, 8, 64])
    api = "post" if op == "datagram" else choose.choice(["post", "ex"])  # the peer has no ibv_wr_*() for UD
    keys = {"op": op, "api": api, "qps": choose.choice([1, 7, 100, 600, 2000]),
            "batch": batch, "signal": 1 if op in ("recv", "datagram") else choose.choice([1, batch]),
            "poll": choose.choice([1, 4, 16, 64]), "td": choose.choice([0, 1])}
    if op in ("write", "send") and choose.random() < 0.5:
        keys["inline"] = choose.choice([8, 60, 220])
    elif op != "fadd":
        keys["sges"] = choose.choice([1, 2, 3, 8])
    defaults = {"api": "post", "poll": 16, "td": 0}
    return " ".join(f"{key}={value}" for key, value in keys.items() if value != defaults.get(key, 1))


def measure(provider: Path, what: str, workload: str, column: int = 0) -> float:
    run = subprocess.run([str(COST), str(provider), what, *workload.split()], stdout=subprocess.PIPE, text=True)
    if run.returncode:
        sys.exit(f"{provider} failed on: {workload}")
    return float(run.stdout.split()[column])


def measure_api(what: str) -> float:
    return float(subprocess.check_output([API_COST, what]))


@dataclass
class Library:
    report: Report
    peer: Path
    ours: Path
    pairs: int

    def times(self, title: str, workloads: list[str], each: float, mean: float | None = None, chart: bool = False) -> None:
        self.report.table(f"{title}: ns per request")
        for workload in workloads:
            # The peer has no SRQs, so its plain receives stand in.
            peer = partial(measure, self.peer, "time", workload.replace("op=srq", "op=recv"))
            self.report.row(workload, alternate(self.pairs, peer, partial(measure, self.ours, "time", workload)), each,
                            chart=chart)
        self.report.mean(mean)

    def api(self) -> None:
        self.report.table("C++ API: ns per request")
        for what, workload in API.items():
            pair = alternate(self.pairs, partial(measure, self.peer, "time", workload), partial(measure_api, what))
            self.report.row(f"{what}, against {workload}", pair, 6)
        self.report.table("C++ API: ms of CPU", peer="memset", ours="fill")
        memset, fill = alternate(3, partial(measure_api, "memset"), partial(measure_api, "fill"))
        self.report.row("filling 1 GiB", (memset / 1e6, fill / 1e6), None)

    def count(self, what: str, workload: str, column: int = 0) -> Pair:
        return measure(self.peer, what, workload, column), measure(self.ours, what, workload, column)

    def counts(self) -> None:
        self.report.table("Doorbells per request")
        for workload in RINGING:
            self.report.row(workload, self.count("doorbells", f"round=64 rounds=256 {workload}"), AT_MOST_2_PERCENT_MORE)
        self.report.table("Fences per request")
        for workload in FENCING:
            self.report.row(workload, self.count("counts", f"{workload} round=16 rounds=1", 2), AT_MOST_2_PERCENT_MORE)
        self.report.table("Heap bytes per QP")
        for depth in DEPTHS:
            self.report.row(f"{depth} requests in each queue", self.count("memory", f"round={depth}"), 2)

    def run(self, seed: int) -> None:
        choose = random.Random(seed)
        self.times("Queues in host memory", HOST, 3, 6, chart=True)
        self.times(f"Random mixes (seed {seed})", [mix(choose) for _ in range(12)], 3)
        self.times("Two threads", THREADS, 3)
        self.times("Queues in the CMB", CMB, 2, chart=True)
        self.api()
        self.counts()
