# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A running guest that tests send commands to. Tests run in the toolbox; their commands run in the guest."""
import json
import os
import re
import select
import subprocess
import tempfile
from pathlib import Path

import pytest

CHECKOUT = Path(__file__).resolve().parent.parent
PROGRAMS = "build/toolbox/bin"
BOOT_ALLOWANCE = 400  # seconds; the first boot may have to build
# `make debug-tests` runs every machine on the debug kernel, which is several times slower.
DEBUG = bool(os.environ.get("IONIC_DEBUG_KERNEL"))
OVERRIDES = ["--kernel", "debug"] if DEBUG else []
PATIENCE = 5 if DEBUG else 1

OURS = "--driver ours --provider ours"
UPSTREAM = "--driver upstream --provider upstream"
OUR_DRIVER = "--driver ours --provider upstream"
OUR_PROVIDER = "--driver upstream --provider ours"
PAIRINGS = [OURS, OUR_DRIVER, OUR_PROVIDER, UPSTREAM]
# The same as OURS, in a boot of its own: NVMe leaves a listener and ib_core's pooled CQs, which other tests would count.
STORAGE = f"{OURS} --memory 2G"


def on(*machines):
    """Runs a test once for each string of scripts/vm options. Tests with the same string share a boot."""
    names = [re.sub(r"--(set )?|=", "", options.replace("=", " ")).replace(" ", "-") for options in machines]
    return pytest.mark.parametrize("guest", machines, ids=names, indirect=True)


def vm(*arguments, **options):
    return subprocess.run([CHECKOUT / "scripts/vm", "--timeout", str(300 * PATIENCE), *OVERRIDES, *arguments], capture_output=True, text=True,
                          **({"stdin": subprocess.DEVNULL} if "input" not in options else {}), **options)


class Guest:
    def __init__(self, options):
        self.options = options
        self._errors = tempfile.TemporaryFile("w+")
        self._vm = subprocess.Popen([CHECKOUT / "scripts/vm", "--timeout", str(3600 * PATIENCE), *options.split(), *OVERRIDES,
                                     "--", "vm-tests/agent"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._errors)

    def attempt(self, command, timeout=120):
        """Runs a bash command, which stops at its first failure. Returns its status and output."""
        timeout *= PATIENCE
        quoted = "".join(f"\\x{byte:02x}" for byte in command.encode())
        self._vm.stdin.write(f"{timeout} $'{quoted}'\n".encode())
        self._vm.stdin.flush()
        # A command that not even SIGKILL ends must not hold the whole run up.
        if not select.select([self._vm.stdout], [], [], timeout + BOOT_ALLOWANCE)[0]:
            self._vm.terminate()
        header = self._vm.stdout.readline().split()
        if not header:
            pytest.fail(f"the guest ended during: {command}\n{self.close()[1]}", pytrace=False)
        return int(header[0]), self._vm.stdout.read(int(header[1])).decode(errors="replace")

    def run(self, command, timeout=120):
        status, output = self.attempt(command, timeout)
        assert status == 0, f"{command}\nended with status {status}:\n{output[-6000:]}"
        return output

    def model(self, command):
        return json.loads(self.run(f"modelctl {command}"))

    def gtest(self, program, pattern="*", timeout=300):
        """Runs GoogleTest cases. None may be skipped, and the pattern must match some."""
        output = self.run(f"RC_PARAMS='seed=1 max_success=40' {PROGRAMS}/{program} --gtest_brief=1 --gtest_filter='{pattern}'", timeout)
        assert re.search(r"\[  PASSED  \] [1-9]", output) and "SKIPPED" not in output, output

    def alive(self):
        return not self._errors.closed

    def close(self):
        """Returns the status of scripts/vm, and its complaints."""
        try:
            self._vm.communicate(timeout=60 * PATIENCE)
        finally:
            self._vm.terminate()
        with self._errors:
            self._errors.seek(0)
            return self._vm.wait(), self._errors.read()
