# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""What headers compile to, as text: constants, the types of functions, and each type's members with their offsets."""
import os
import re
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

CONSTANT = re.compile(r"^#\s*define\s+(IONIC_\w+)[ \t]+\S|^inline constexpr \w+ (\w+) =", re.MULTILINE)


def describe(headers: Sequence[Path], functions: Sequence[str] = (), also_include: Sequence[Path] = (),
             search: Sequence[Path] = (), compiler: Sequence[str] = ("g++",)) -> str:
    """Covers what `headers` define, and every ionic:: type that those types or the `functions` lead to."""
    constants = [macro or variable for header in headers for macro, variable in CONSTANT.findall(header.read_text())]
    source = [
        *(f'#include "{header.resolve()}"' for header in [*headers, *also_include]),
        "namespace ionic::detail {} using namespace ionic::detail; int probe;",
        *(f"namespace constant {{ extern const long long probe_{name} = {name}; }}" for name in constants),
        *(f"namespace function {{ decltype(&::{name}) probe_{name.rpartition('::')[2]}; }}" for name in functions)]
    with tempfile.TemporaryDirectory() as folder:
        probe = Path(folder, "probe.o")
        subprocess.run([*compiler, "-std=c++20", "-g", "-fno-eliminate-unused-debug-types", "-fno-access-control",
                        *(f"-I{path.resolve()}" for path in search), "-c", "-x", "c++", "-", "-o", probe],
                       input="\n".join(source), text=True, check=True)
        text = subprocess.check_output(
            ["gdb", "-batch", "-nx", "-x", Path(__file__).with_name("in_gdb.py"), probe], text=True,
            env=os.environ | {"HEADERS": "\n".join(str(header.resolve()) for header in headers)})
    return text.replace(" probe_", " ")
