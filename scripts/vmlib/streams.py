# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Connects the command's standard streams to the runner's."""
import fcntl
import os
import shutil
import socket
import sys
import termios
import threading
import time
from contextlib import suppress
from pathlib import Path


def merged_output() -> bool:
    """If both streams go to one place, the guest must use one channel, or their order would be lost."""
    return os.path.sameopenfile(1, 2)


class Output:
    def __init__(self, folder: Path) -> None:
        self._files = [((folder / "stdout").open("rb"), sys.stdout.buffer), ((folder / "stderr").open("rb"), sys.stderr.buffer)]

    def copy_new(self) -> None:
        for source, target in self._files:
            shutil.copyfileobj(source, target)
            target.flush()


def serve_input(path: Path) -> None:
    """A terminal is left alone, so that a run can go to the background."""
    server = socket.create_server(str(path), family=socket.AF_UNIX)

    def feed() -> None:
        with suppress(OSError), server, server.accept()[0] as qemu:
            while not os.isatty(0) and (data := os.read(0, 65536)):
                qemu.sendall(data)
            # QEMU drops what it has not read by the time the socket closes.
            while any(fcntl.ioctl(qemu, termios.TIOCOUTQ, bytes(4))):
                time.sleep(0.02)

    threading.Thread(target=feed, daemon=True).start()
