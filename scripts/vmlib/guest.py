# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""One guest: its QEMU, its file servers, and the files through which it reports."""
import json
import os
import re
import shutil
from contextlib import ExitStack
from pathlib import Path

from . import initrd
from .arguments import GuestPlan
from .processes import Failure, Process

KERNEL_TROUBLE = re.compile(r"WARNING:|\bBUG[: ]|Call Trace:|Kernel panic|UBSAN:|Oops|unreferenced object|-\[ cut here \]-")
# Under emulation, string instructions store byte by byte, and five-level paging slows every TLB miss.
EMULATED_CPU = "max,-erms,-fsrm,-la57"
# KVM cannot emulate every wide store to a trapped BAR.
KVM_CPU = "host,-movdir64b,-movdiri,-avx,-avx2,-avx512f"

# QEMU does not see virtiofsd fill a page. Unless the guest clears it first, the code that it held before may run again.
KERNEL_OPTIONS = "console=ttyS0 loglevel=5 panic=-1 oops=panic mitigations=off tsc=reliable no_timer_check init_on_alloc=1"
# Linux's own driver unmaps 12 bytes of a page in ionic_query_qp_cmd, which DMA API debugging reports.
CHECK_OUR_DMA_ONLY = "dma_debug_driver=ionic_rdma_pci"


class Guest:
    def __init__(self, plan: GuestPlan, run: Path) -> None:
        self.plan = plan
        self.run = run
        self.folder = run / f"guest{plan.number}"
        self.folder.mkdir()
        self.nic_sockets = [self.folder / f"nic{n}" for n in range(plan.modelled_nics)]
        self.console = self.folder / "console"
        for name in ("console", "stdout", "stderr", "status"):
            (self.folder / name).touch()
        self._processes: list[Process] = []

    def start(self, stack: ExitStack, role: str, command: list[str], settings: dict[str, str], keys: Path | None) -> None:
        """The role is `shell`, `command` or `peer`."""
        kernel = self.plan.root / "boot/guest" / self.plan.kernel
        columns, rows = shutil.get_terminal_size()
        settings = settings | {
            "VM_ROLE": role, "VM_CHECKOUT": os.getcwd(), "VM_GUEST": str(self.plan.number),
            "VM_KERNEL": self.plan.kernel, "VM_DRIVER": self.plan.driver, "VM_PROVIDER": self.plan.provider,
            "VM_NICS": str(self.plan.nics), "VM_TERMINAL": f"rows {rows} cols {columns}",
            "VM_MODULE": str(self.plan.module or ""), "VM_LIBRARY": str(self.plan.library or ""),
            "TERM": os.environ.get("TERM", "dumb")}
        servers = {"root": [f"--shared-dir={self.plan.root}", "--readonly", "--cache=always"],
                   "checkout": ["--shared-dir=/run/checkout"]}
        for tag, options in servers.items():
            self._spawn(stack, f"virtiofsd-{tag}", ["/usr/libexec/virtiofsd", f"--socket-path={self.folder / tag}",
                                                    "--sandbox=none", "--no-announce-submounts", "--log-level=error",
                                                    "--inode-file-handles=never", *options])
        image = initrd.build(self.folder, self.plan.root, (kernel / "release").read_text().strip(), settings, command, keys)
        for tag, server in zip(servers, self._processes):
            server.wait_for(self.folder / tag)

        arguments = [*self._machine(kernel / "vmlinux", image), *self._ports(role), *self._nics()]
        for tag in servers:
            arguments += ["-chardev", f"socket,id={tag},path={self.folder / tag}",
                          "-device", f"vhost-user-fs-pci,chardev={tag},tag={tag}"]
        self._spawn(stack, "qemu", ["qemu-system-x86_64", *arguments], terminal=role == "shell")

    def _spawn(self, stack: ExitStack, name: str, command: list[str], terminal: bool = False) -> None:
        process = Process(name, command, self.folder / f"{name}.log", terminal)
        stack.callback(process.stop)
        self._processes.append(process)

    def _machine(self, kernel: Path, image: Path) -> list[str]:
        plan = self.plan
        dma_filter = CHECK_OUR_DMA_ONLY if (plan.kernel, plan.driver) == ("debug", "upstream") else ""
        return [
            "-accel", "kvm" if plan.kvm else "tcg", "-cpu", KVM_CPU if plan.kvm else EMULATED_CPU, "-smp", str(plan.cpus),
            "-machine", "q35,memory-backend=ram,sata=off,i8042=off,smbus=off", "-m", plan.memory,
            "-object", f"memory-backend-memfd,id=ram,size={plan.memory},share=on",
            # Only in caching mode does the guest tell QEMU, and so the model, of each mapping.
            *(["-device", "intel-iommu,caching-mode=on,intremap=off"] if plan.iommu else []),
            "-nodefaults", "-nic", "none", "-display", "none", "-no-reboot", "-serial", f"file:{self.console}",
            "-kernel", str(kernel), "-initrd", str(image),
            "-append", f"{KERNEL_OPTIONS} {dma_filter} {plan.append}"]

    def _ports(self, role: str) -> list[str]:
        # Files, and no ioeventfd: then the output is all there by the time the status is.
        backends = {name: f"file,path={self.folder / name}" for name in ("status", "stdout", "stderr")}
        backends["model"] = f"socket,path={self.run / 'control'}"
        if role == "command":
            backends["stdin"] = f"socket,path={self.run / 'stdin'}"
        arguments = ["-device", "virtio-serial-pci,max_ports=7,ioeventfd=off"]
        for number, (name, backend) in enumerate(backends.items(), 1):
            arguments += ["-chardev", f"{backend},id={name}", "-device", f"virtserialport,chardev={name},nr={number}"]
        if role == "shell":
            arguments += ["-chardev", "stdio,id=shell,signal=off", "-device", "virtconsole,chardev=shell,nr=0"]
        return arguments

    def _nics(self) -> list[str]:
        if self.plan.driver == "rxe":
            return ["-netdev", f"stream,id=link,server=off,addr.type=unix,addr.path={self.run / 'link'}",
                    "-device", f"virtio-net-pci,netdev=link,romfile=,mac=02:00:00:00:00:{self.plan.number:02x}"]
        arguments = []
        for n, path in enumerate(self.nic_sockets):
            device = {"driver": "vfio-user-pci", "bus": f"slot{n}", "x-msg-timeout": 60000,
                      "socket": {"type": "unix", "path": str(path)}}
            arguments += ["-device", f"pcie-root-port,id=slot{n},chassis={n + 1}", "-device", json.dumps(device)]
        return arguments

    def reports(self) -> list[str]:
        """`ready`, and later the command's exit status; each once its line is complete."""
        return (self.folder / "status").read_text().split("\n")[:-1]

    def log(self) -> list[str]:
        return self.console.read_text(errors="replace").splitlines()

    def check(self) -> None:
        if not all(process.running() for process in self._processes):
            errors = [process.output() for process in self._processes]
            raise Failure("\n".join(filter(None, [f"guest {self.plan.number} stopped", *self.log()[-60:], *errors])))

    def kernel_trouble(self) -> list[str]:
        """The log from the first warning on."""
        lines = self.log()
        first = next((n for n, line in enumerate(lines) if KERNEL_TROUBLE.search(line)), len(lines))
        return lines[first:first + 80]
