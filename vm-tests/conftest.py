# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Boots each machine once, and checks the kernel log and the model around every test."""
import json

import pytest

from harness import Guest
from vmlib.guest import KERNEL_TROUBLE


def pytest_collection_modifyitems(items):
    items.sort(key=lambda item: getattr(item, "callspec", None) and item.callspec.params.get("guest") or "")


class Machines:
    """The one guest that is running."""

    def __init__(self):
        self.current = None

    def get(self, options):
        if self.current and (self.current.options != options or not self.current.alive()):
            self.close()
        self.current = self.current or Guest(options)
        return self.current

    def close(self):
        guest, self.current = self.current, None
        if guest and guest.alive():
            status, complaints = guest.close()
            assert status == 0, f"scripts/vm {guest.options}:\n{complaints}"


@pytest.fixture(scope="session")
def machines():
    running = Machines()
    yield running
    running.close()


@pytest.fixture
def guest(request, machines):
    running = machines.get(request.param)
    yield running
    if running.alive():
        status, _, log = running.run("modelctl status; modelctl forgive >/dev/null; dmesg --read-clear").partition("\n")
        assert json.loads(status)["violations"] == []
        assert not KERNEL_TROUBLE.search(log), log
