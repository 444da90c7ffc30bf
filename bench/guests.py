# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Under emulation: the driver beside the in-tree one, and the model beside Soft-RoCE. Each pair shares a guest."""
import json
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from report import CHECKOUT, Report, median_pair

PAIRS = 3
REGION_KIB = {"4 KiB": 4, "64 KiB": 64, "1 MiB": 1 << 10, "32 MiB": 1 << 15, "1 GiB": 1 << 20}
SOFT_ROCE = """modprobe -a dummy rdma_rxe; ip link add soft mtu 4200 up type dummy; ip address add 198.51.100.1/24 dev soft
               rdma link add rxe_0 type rxe netdev soft"""


@dataclass
class Guest:
    vm: "subprocess.Popen[str]"

    def run(self, command: str) -> str:
        assert self.vm.stdin and self.vm.stdout
        print(f"(set -e; {command}) </dev/null; echo status $?", file=self.vm.stdin, flush=True)
        output = ""
        for line in self.vm.stdout:
            if line == "status 0\n":
                return output
            if line.startswith("status "):
                break
            output += line
        sys.exit(f"failed in the guest: {command}\n{output}")

    def model(self) -> Path:
        """Its folder in /proc."""
        children = Path(f"/proc/{self.vm.pid}/task/{self.vm.pid}/children").read_text().split()
        return next(Path("/proc", pid) for pid in children if Path("/proc", pid, "comm").read_text() == "ionic-model\n")


@contextmanager
def boot(options: str) -> Iterator[Guest]:
    with subprocess.Popen([CHECKOUT / "scripts/vm", "--timeout", "900", *options.split(), "--", "bash"],
                          stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as vm:
        yield Guest(vm)
    if vm.returncode:
        sys.exit(vm.returncode)


def control_path(guest: Guest, pattern: str) -> dict[str, float]:
    """Microseconds, by the benchmark's name and arguments."""
    output = guest.run(f"build/toolbox/bin/driver-bench --benchmark_format=json --benchmark_filter='{pattern}'")
    return {run["name"].partition("/iterations")[0]: run["real_time"] / 1000 for run in json.loads(output)["benchmarks"]}


def driver(report: Report) -> None:
    runs = []
    with boot("--cpus 4 --nics 1 --memory 3G --set check-color=0") as guest:
        for _ in range(PAIRS):
            ours = control_path(guest, ".")
            guest.run("rmmod ionic_rdma_pci; VM_DRIVER=upstream load-driver")
            runs.append((control_path(guest, "idle:100/"), ours))
            guest.run("rmmod ionic_rdma ionic; load-driver")

    report.table("Driver (emulated): microseconds", peer="in-tree", ours="ours")
    cases = {"create, connect and destroy a QP": ("qp_life/idle:100", 2)} | {
        f"register and deregister {size}": (f"region_life/idle:100/KiB:{kib}", 1) for size, kib in REGION_KIB.items()}
    for name, (key, target) in cases.items():
        report.row(name, median_pair((peer[key], ours[key]) for peer, ours in runs), target)
    report.table("Our driver (emulated): microseconds, by objects that exist", peer="100", ours="10,000")
    for name, form in {"a QP's life": "qp_life/idle:{}", "a region's life": "region_life/idle:{}/KiB:4"}.items():
        report.row(name, median_pair((ours[form.format(100)], ours[form.format(10_000)]) for _, ours in runs), 0.8)


def perftest(guest: Guest, command: str, column: int) -> float:
    return float(guest.run(f"pair {command} -F 2>&1").splitlines()[-2].split()[column])


def own_memory(process: Path) -> float:
    """In MiB. The guest's memory, which the model maps, is not counted."""
    return int((process / "status").read_text().partition("RssAnon:")[2].split()[0]) / 1024


def cpu_seconds(process: Path) -> float:
    return float((process / "sched").read_text().partition("se.sum_exec_runtime")[2].split()[1]) / 1000


def model(report: Report) -> None:
    with boot("--set cmb=0") as guest:
        guest.run(SOFT_ROCE)
        report.table("Model (emulated)", peer="Soft-RoCE", ours="model")
        for unit, command, column, counts, target in (("MiB/s", "ib_write_bw -s 65536", 3, (1000, 20000), 30),
                                                      ("typical us", "ib_send_lat -s 2", 4, (2000, 2000), 1)):
            soft, own = (f"{command} -n {count}" for count in counts)
            runs = [[perftest(guest, line, column) for line in (f"--device rxe_0 {soft}", f"--loopback {own}", own)]
                    for _ in range(PAIRS)]
            for index, path in enumerate(("in loopback", "between two NICs"), 1):
                report.row(f"{command} {path}: {unit}", median_pair((run[0], run[index]) for run in runs), target,
                           more_is_better=unit == "MiB/s")

        report.table("The model's process", peer="limit", ours="model")
        process, peak = guest.model(), 0.0
        before, seconds = cpu_seconds(process), 5
        time.sleep(seconds)
        report.row("idle: % of a core", (1, (cpu_seconds(process) - before) / seconds * 100), 1)
        with ThreadPoolExecutor() as pool:
            traffic = pool.submit(guest.run, "pair --loopback ib_write_bw -q 2048 -s 4096 -t 16 -n 32 -N -F")
            while not traffic.done():
                peak = max(peak, own_memory(process))
                time.sleep(0.02)
            traffic.result()
        report.row("4,096 busy QPs: MiB of its own memory", (128, peak), 1)
