# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Checks a user's own build of a driver or provider, and tells what it is."""
import re
import subprocess
from argparse import ArgumentTypeError
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Module:
    path: Path
    driver: str
    kernel: str


@dataclass(frozen=True)
class Library:
    path: Path
    provider: str


def visible_file(name: str | Path) -> Path:
    if not Path(name).is_file():
        raise ArgumentTypeError(f"{name} is no file, or lies below /usr, /etc, /var or /run, which the toolbox hides")
    return Path(name).resolve()


def module(name: str | Path) -> Module:
    path = visible_file(name)
    about = subprocess.run(["modinfo", path], capture_output=True, text=True).stdout
    fields = dict(re.findall(r"^(name|vermagic): +(\S+)", about, re.MULTILINE))
    driver = {"ionic_rdma_pci": "ours", "ionic_rdma": "upstream"}.get(fields.get("name", ""))
    if not driver:
        raise ArgumentTypeError(f"{name} is neither ionic_rdma_pci.ko nor Linux's ionic_rdma.ko")
    kernels = {file.read_text().strip(): file.parent.name for file in sorted(Path("/boot/guest").glob("*/release"))}
    if fields["vermagic"] not in kernels:
        raise ArgumentTypeError(f"{name} is for kernel {fields['vermagic']}; build it in the toolbox, for one of {', '.join(kernels)}")
    return Module(path, driver, kernels[fields["vermagic"]])


def library(name: str | Path) -> Library:
    path = visible_file(name)
    symbols = subprocess.run(["nm", "--dynamic", path], capture_output=True, text=True).stdout
    match = re.search(r" U verbs_register_driver_(\d+)", symbols)
    if not match:
        raise ArgumentTypeError(f"{name} is no libibverbs provider")
    if not Path(f"/usr/lib/x86_64-linux-gnu/libibverbs/libionic-rdmav{match[1]}.so").exists():
        raise ArgumentTypeError(f"{name} is for another libibverbs (private ABI {match[1]}); build it in the toolbox")
    return Library(path, "ours" if " ionic_adopt_qp@" in symbols else "upstream")
