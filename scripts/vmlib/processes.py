# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The helper processes of one run. None outlives it, however it ends."""
import subprocess
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path


class Failure(Exception):
    """The run cannot go on."""


class Process:
    def __init__(self, name: str, command: Sequence[str | Path], log: Path, terminal: bool = False) -> None:
        self.name = name
        self.log = log
        with log.open("wb") as file:
            # In a session of its own, Ctrl-C reaches only the runner, which then stops things in order.
            self._child = subprocess.Popen(
                ["setpriv", "--pdeathsig", "KILL", *command], stdin=None if terminal else subprocess.DEVNULL,
                stdout=None if terminal else file, stderr=file, start_new_session=not terminal)

    def output(self) -> str:
        return self.log.read_text(errors="replace").strip()

    def status(self) -> int | None:
        return self._child.poll()

    def running(self) -> bool:
        return self.status() is None

    def check(self) -> None:
        if not self.running():
            raise Failure(f"{self.name} ended with status {self._child.returncode}:\n{self.output()}")

    def wait_for(self, socket: Path) -> None:
        while not socket.exists():
            self.check()
            time.sleep(0.005)

    def stop(self) -> None:
        self._child.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(5)
        self._child.kill()
        self._child.wait()
