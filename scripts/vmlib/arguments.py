# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The command line, and the guests that it describes."""
import argparse
import re
from dataclasses import dataclass, replace
from pathlib import Path

from . import builds

EPILOG = """\
NIC n of guest g is ionic_<n> on eth<n>, at 192.0.2.<10g + n + 1>, which is GID index 1.
The exit status is CMD's; or 124 after --timeout; or 125 if the guest did not start,
its kernel warned, or the model saw a violation."""


@dataclass(frozen=True)
class GuestPlan:
    number: int
    kernel: str
    driver: str
    provider: str
    cpus: int
    nics: int
    memory: str
    kvm: bool
    iommu: bool
    append: str
    root: Path = Path("/")
    module: Path | None = None
    library: Path | None = None

    @property
    def modelled_nics(self) -> int:
        return 0 if self.driver == "rxe" else self.nics


@dataclass(frozen=True)
class Plan:
    guests: list[GuestPlan]
    command: list[str]
    model_arguments: list[str]
    timeout: float | None
    console: Path | None


def memory_size(text: str) -> str:
    match = re.fullmatch(r"\s*([1-9]\d*)\s*([MG])(?:I?B)?\s*", text.upper())
    if not match:
        raise argparse.ArgumentTypeError(f"{text!r} is not a size such as 512M or 4G")
    return "".join(match.groups())


def model_option(text: str) -> str:
    name, _, value = (part.strip() for part in text.partition("="))
    if not name or not value:
        raise argparse.ArgumentTypeError(f"{text!r} is not NAME=VALUE")
    return f"--{name.lstrip('-').lower()}={value}"


def stock_root(suite: str) -> Path:
    root = Path("build/stock", suite.strip().lower())
    if not (root / "boot/guest/stock").exists():
        raise argparse.ArgumentTypeError(f"there is no root {root}; run: make stock-roots")
    return root.resolve()


def parser() -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(
        prog="scripts/vm", usage="%(prog)s [OPTION...] [-- CMD...]", epilog=EPILOG,
        description="Boots a guest with modelled ionic NICs, and runs CMD (or a shell) in the checkout.",
        formatter_class=argparse.RawDescriptionHelpFormatter)
    add = made.add_argument
    add("--kernel", type=str.lower, choices=["6.1", "6.12", "latest", "debug"], default="latest")
    add("--driver", type=str.lower, choices=["ours", "upstream"], default="ours")
    add("--provider", type=str.lower, choices=["ours", "upstream"], default="ours")
    add("--module", type=builds.module, metavar="FILE", help="your own build of either driver; sets --driver and --kernel")
    add("--library", type=builds.library, metavar="FILE", help="your own build of either provider; sets --provider")
    add("--stock", type=stock_root, metavar="SUITE", help="boot that Debian suite as a user has it, with nothing of ours")
    add("--nics", type=int, choices=range(1, 9), default=2, metavar="1-8", help="NICs in each guest (default: 2)")
    add("--cpus", type=int, choices=range(1, 65), metavar="1-64", help="default: 2, or the 4 that upstream's driver needs")
    add("--memory", type=memory_size, default="2G", metavar="SIZE", help="default: 2G")
    add("--peer", type=str.lower, choices=["ours", "upstream", "rxe"], action="append", default=[],
        help="add a guest to the link, with that stack (rxe is Soft-RoCE); `ssh guest1 CMD` reaches the first")
    add("--set", type=model_option, action="append", default=[], metavar="NAME=VALUE",
        help="an option of the model, such as pipelines=1, loss=0.01 or pcap=FILE")
    add("--append", default="", metavar="TEXT", help="add to the kernel's command line")
    add("--console", type=Path, metavar="FILE", help="keep the first guest's whole kernel log")
    add("--timeout", type=float, metavar="SECONDS", help="give up after this long, counted from boot")
    add("--iommu", action="store_true", help="put the NICs behind a strict IOMMU")
    add("--kvm", action="store_true", help="use KVM instead of emulation")
    add("command", nargs="*", metavar="CMD", help=argparse.SUPPRESS)
    return made


def parse() -> Plan:
    options = parser()
    given = options.parse_args()
    if given.module:
        given.driver, given.kernel = given.module.driver, given.module.kernel
    if given.library:
        given.provider = given.library.provider
    if given.stock and (given.peer or given.module or given.library):
        options.error("--stock goes with none of --peer, --module and --library")
    stacks = [(given.driver, given.provider)] + [(peer, "ours" if peer == "ours" else "upstream") for peer in given.peer]
    drivers = {driver for driver, _ in stacks}
    if not Path("/boot/guest", given.kernel, "release").exists():
        options.error(f"kernel {given.kernel} is not built yet; run: make debug-kernel")
    if "upstream" in drivers and given.kernel not in ("latest", "debug"):
        options.error(f"kernel {given.kernel} has no upstream RDMA driver for ionic; use --kernel latest")
    if "upstream" in drivers and given.cpus and given.cpus < 4:
        options.error("upstream's driver does not load with fewer than 4 CPUs")
    if len(stacks) > 8:
        options.error("at most 7 peers")

    append = (("intel_iommu=on iommu.strict=1 iommu.passthrough=0 " if given.iommu else "") + given.append +
              (" ignore_loglevel" if given.console else ""))
    guests = [GuestPlan(number, given.kernel, driver, provider, given.cpus or (4 if driver == "upstream" else 2),
                        1 if driver == "rxe" else given.nics, given.memory, given.kvm, given.iommu, append)
              for number, (driver, provider) in enumerate(stacks)]
    guests[0] = replace(guests[0], module=given.module and given.module.path, library=given.library and given.library.path)
    if given.stock:
        guests[0] = replace(guests[0], root=given.stock, kernel="stock", driver="none", provider="none")
    # Upstream's halves do not always set the WQE colour. Ours must.
    ours_only = all(stack in (("ours", "ours"), ("rxe", "upstream")) for stack in stacks)
    return Plan(guests, given.command, [f"--check-color={ours_only:d}", *given.set], given.timeout, given.console)
