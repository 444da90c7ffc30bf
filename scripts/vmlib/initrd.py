# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A guest's initial file system: busybox, the modules that reach its root, and its settings."""
import lzma
import shlex
import shutil
import subprocess
from pathlib import Path

BOOT_MODULES = ["virtio_pci", "virtio_console", "virtiofs", "overlay"]


def build(folder: Path, root: Path, release: str, settings: dict[str, str], command: list[str], keys: Path | None) -> Path:
    tree = folder / "initrd"
    for name in ("bin", "modules", "vm"):
        (tree / name).mkdir(parents=True)
    shutil.copy("/usr/bin/busybox", tree / "bin")
    shutil.copy("scripts/guest/init", tree)

    plan = subprocess.check_output(["modprobe", "-d", root, "-S", release, "-a", "--show-depends", *BOOT_MODULES], text=True)
    modules = dict.fromkeys(Path(line.split()[1]) for line in plan.splitlines() if line.startswith("insmod"))
    for order, module in enumerate(modules):
        data = module.read_bytes()
        (tree / "modules" / f"{order:02}.ko").write_bytes(lzma.decompress(data) if module.suffix == ".xz" else data)

    lines = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in settings.items())
    (tree / "vm/settings").write_text(lines, errors="surrogateescape")
    (tree / "vm/command").write_text(shlex.join(command), errors="surrogateescape")
    if keys:
        shutil.copytree(keys, tree / "vm/keys")

    image = folder / "initrd.cpio"
    names = "".join(f"{path.relative_to(tree)}\n" for path in sorted(tree.rglob("*")))
    subprocess.run(["cpio", "--quiet", "-o", "-H", "newc", "-O", image], input=names, text=True, cwd=tree, check=True)
    return image
