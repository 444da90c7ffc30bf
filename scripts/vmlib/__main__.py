# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Builds what the guests need, starts them and the model, and judges the run."""
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from . import streams
from .arguments import Plan, parse
from .guest import Guest
from .processes import Failure, Process

TIMED_OUT, FAILED = 124, 125
MODEL_SAW_VIOLATIONS = 3
BOOT_SECONDS = 240


def complain(*lines: str) -> None:
    print("vm: " + "\n".join(lines), file=sys.stderr, flush=True)


def build(plan: Plan) -> None:
    jobs = [["user", "ionic-model"]]
    if any(guest.provider == "ours" and not guest.library for guest in plan.guests):
        jobs[0].append("ionic")
    if any(guest.driver == "ours" and not guest.module for guest in plan.guests):
        jobs.append(["module", plan.guests[0].kernel])
    for job in jobs:
        with subprocess.Popen(["scripts/build", *job], stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as make:
            sys.stderr.writelines(line for line in make.stdout or () if not line.startswith("ninja: "))
        if make.returncode:
            raise Failure("the build failed")


def start_model(plan: Plan, run: Path, guests: list[Guest]) -> Process:
    nics = [f"--nic={path}" for guest in guests for path in guest.nic_sockets]
    model = Process("the model", ["build/toolbox/bin/ionic-model", *nics, f"--listen={run / 'link'}",
                                  *plan.model_arguments, f"--control={run / 'control'}"], run / "model.log")
    model.wait_for(run / "control")
    return model


def make_keys(folder: Path) -> Path:
    folder.mkdir()
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", folder / "key"], check=True)
    return folder


def run_guests(plan: Plan, run: Path, guests: list[Guest], model: Process) -> int:
    first, *peers = guests
    role = "shell" if not plan.command and os.isatty(0) else "command"
    settings = {"VM_GUESTS": str(len(guests)), "VM_MERGE_OUTPUT": f"{streams.merged_output():d}"}
    keys = make_keys(run / "keys") if peers else None
    output = streams.Output(first.folder)
    started = time.monotonic()

    def wait_until(done: Callable[[], bool], seconds: float | None) -> bool:
        while True:
            finished = done()
            output.copy_new()
            if finished or (seconds is not None and time.monotonic() - started > seconds):
                return finished
            model.check()
            for guest in guests:
                guest.check()
            time.sleep(0.02)

    with ExitStack() as stack:
        if role == "command":
            streams.serve_input(run / "stdin")
        first.start(stack, role, plan.command or ["bash"], settings, keys)
        for peer in peers:
            peer.start(stack, "peer", [], settings, keys)

        boot_seconds = min(BOOT_SECONDS, plan.timeout or BOOT_SECONDS)
        if not wait_until(lambda: all(guest.reports() for guest in guests), boot_seconds):
            complain(f"the guests were not ready after {boot_seconds:g} s", *first.log()[-40:])
            return TIMED_OUT if boot_seconds == plan.timeout else FAILED
        if not wait_until(lambda: len(first.reports()) > 1, plan.timeout):
            complain(f"timed out after {plan.timeout:g} s", *first.log()[-40:])
            return TIMED_OUT
        return int(first.reports()[1])


def execute(plan: Plan, run: Path) -> int:
    guests = [Guest(guest, run) for guest in plan.guests]
    model = start_model(plan, run, guests)
    try:
        status = run_guests(plan, run, guests, model)
    finally:
        model.stop()
        if plan.console:
            shutil.copy(guests[0].console, plan.console)
        if model.status() == MODEL_SAW_VIOLATIONS:
            complain("the model saw violations", model.output())
    warned = [guest for guest in guests if guest.kernel_trouble()]
    for guest in warned:
        complain(f"the kernel of guest {guest.plan.number} warned", *guest.kernel_trouble())
    return status or (FAILED if warned or model.status() else 0)


def main() -> int:
    plan = parse()
    for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    try:
        build(plan)
        # The toolbox's own /run goes when the toolbox does, and keeps socket paths short.
        with tempfile.TemporaryDirectory(prefix="vm-", dir="/run") as run:
            return execute(plan, Path(run))
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        return 128 + signal.SIGPIPE
    except (Failure, OSError) as failure:
        complain(str(failure))
        return FAILED


sys.exit(main())
