# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The installed ionicctl reports what the device did, finds each fault that we cause, and moves only the ports that it is
asked to. Its self-test notices wrong data. The commands of docs/first-card.md work."""
import json
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import CHECKOUT, OUR_PROVIDER, OURS, PROGRAMS, UPSTREAM, on
from test_verbs import OLD_FIRMWARE

# These tests change drivers and files, so they have a machine of their own.
OWN = f"{OURS} --set page-table-entries=4096"
OLDER_KERNELS = f"{OWN} --kernel 6.1", f"{OWN} --kernel 6.12"
DRIVER = "ionic_rdma_pci"
LIBRARIES = "build/toolbox/lib"
STALE = f"{LIBRARIES}/libstale-provider.so"
PACKAGED = "/usr/lib/x86_64-linux-gnu"
CHECKS = ["ring", "fill", "copy", "atomic", "fence", "ordering"]
soak = pytest.mark.soak


@pytest.fixture(scope="module")
def stage():
    """A folder that guests see too, with what `cmake --install` installs."""
    folder = CHECKOUT / "build/ionicctl-tests"
    shutil.rmtree(folder, ignore_errors=True)
    subprocess.run(["cmake", "--install", CHECKOUT / "build/toolbox", "--component", "ionicctl", "--prefix", folder / "usr"],
                   check=True, capture_output=True)
    yield folder
    shutil.rmtree(folder)


class Operator:
    def __init__(self, guest, stage):
        self.guest, self.stage = guest, stage.relative_to(CHECKOUT)
        self.kernel, self.release, *self.ports = guest.run(
            f"cp -r {self.stage}/usr /; echo $VM_KERNEL; uname -r; realpath /sys/class/net/eth?/device | xargs -n 1 basename").split()

    def ask(self, arguments, status=0, prefix=""):
        ended, output = self.guest.attempt(f"{prefix} ionicctl --json {arguments}", timeout=600)
        assert ended == status, output
        return json.loads(output)

    def findings(self, arguments="ionic_0", prefix=""):
        status, output = self.guest.attempt(f"{prefix} ionicctl doctor --json {arguments}")
        found = {finding["id"]: finding for finding in json.loads(output)["findings"]}
        assert status == bool(found), output
        return found

    def finding(self, name, arguments="ionic_0", prefix=""):
        found = self.findings(arguments, prefix)
        assert list(found) == [name], found
        return found[name]

    def follow(self, finding):
        """Runs the command that a finding advises."""
        self.guest.run(re.search(r"[Rr]un: (.*?)(\. |$)", finding["fix"])[1].replace("ADDRESS/PREFIX", "192.0.2.1/24"))

    def drivers(self):
        return self.guest.run(f"for port in {' '.join(self.ports)}; do "
                              "basename $(readlink /sys/bus/pci/devices/$port/driver || echo none); done").split()

    def install_modules(self, ours=True):
        """Gives the guest the modules of a stock Debian that matter here, which lack ionic_rdma, and ours."""
        root = CHECKOUT / self.stage / f"modules-{self.kernel}-{ours}"
        tree = root / "lib/modules" / self.release
        if not tree.exists():
            tree.mkdir(parents=True)
            needs = subprocess.run(["modprobe", "-S", self.release, "--show-depends", "-a", "rdma_ucm", "ionic", "ptp"],
                                   capture_output=True, text=True).stdout
            for module in re.findall(r"^insmod (\S+)", needs, re.M):
                shutil.copy(module, tree)
            if ours:
                subprocess.run(["strip", "-g", "-o", tree / f"{DRIVER}.ko", CHECKOUT / f"build/kernel/{self.kernel}/{DRIVER}.ko"], check=True)
            subprocess.run(["depmod", "-b", root, self.release], check=True, capture_output=True)
        self.guest.run(f"mount --bind {tree.relative_to(CHECKOUT)} /lib/modules/{self.release}")
        return tree


@pytest.fixture
def ctl(guest, stage):
    guest.operator = getattr(guest, "operator", None) or Operator(guest, stage)
    return guest.operator


@pytest.fixture
def root(guest, ctl):
    """For a test that changes drivers, links or modules. They are put back afterwards."""
    ctl.install_modules()
    yield ctl
    if guest.alive():
        guest.run(f"""while umount /lib/modules/{ctl.release} 2>/dev/null; do :; done; rm -f /etc/udev/rules.d/70-ionicctl-*
                      rmmod {DRIVER} ionic 2>/dev/null || true; load-driver""")


def privately(setup):
    """A prefix that runs a command after some set-up, in a mount namespace of its own, as in a container."""
    return f"""unshare -m sh -ec {shlex.quote(setup + '; exec "$@"')} -"""


def with_libraries(setup):
    """The same, where libibverbs has only the providers that the set-up puts in /mnt."""
    return privately(f"""mount -t tmpfs - /mnt; mount -t tmpfs - {PACKAGED}/libibverbs; mount -t tmpfs - /etc/libibverbs.d
                         echo driver ionic >/etc/libibverbs.d/ionic.driver; export LD_LIBRARY_PATH=/mnt
                         wanted=$(basename {LIBRARIES}/libionic-rdmav*.so); {setup}""")


# The command line


@soak
@on(OWN)
def test_help_manual_and_completion_agree(guest, ctl):
    manual = subprocess.run(["man", "--warnings", "-l", CHECKOUT / ctl.stage / "usr/share/man/man8/ionicctl.8"],
                            capture_output=True, text=True, env={"PATH": "/usr/bin", "MANWIDTH": "500"})
    assert manual.stderr == ""

    def complete(*lines):
        script = ". /usr/share/bash-completion/bash_completion; . /usr/share/bash-completion/completions/ionicctl\n"
        for line in lines:
            words = " ".join(map(shlex.quote, line.replace(":", " : ").split(" ")))
            script += f"COMP_LINE='{line}' COMP_POINT={len(line)} COMP_WORDS=({words}) COMPREPLY=()\n"
            script += 'COMP_CWORD=$((${#COMP_WORDS[@]} - 1)); _ionicctl; echo "=${COMPREPLY[*]}"\n'
        return [set(line[1:].split()) for line in guest.run("set +e\n" + script).splitlines()]

    commands = re.findall(r"^  ([a-z]+) ", guest.run("ionicctl --help"), re.M)
    offered, ports, rest, *options = complete("ionicctl ", "ionicctl bind ", f"ionicctl bind {ctl.ports[1][:-1]}",
                                              *(f"ionicctl {command} -" for command in commands))
    assert offered == set(commands) == {"status", "doctor", "bind", "unbind", "selftest", "top"}
    assert ports == {*ctl.ports, "eth0", "eth1", "ionic_0", "ionic_1"} and rest == {ctl.ports[1].split(":")[-1]}
    for command, completed in zip(commands, options):
        assert completed == set(re.findall(r"--[a-z]+", guest.run(f"ionicctl {command} --help")))
        assert all(option in manual.stdout for option in completed)
    sources = "".join(path.read_text() for path in (CHECKOUT / "userspace/ionicctl/src").glob("*.cpp"))
    for finding in re.findall(r'"([a-z0-9-]+)",\s+(?:Severity::|severity)', sources):
        assert finding in manual.stdout and f'"{finding}"' in Path(__file__).read_text()


@soak
@on(OWN)
def test_bad_arguments(ctl):
    for arguments, cause in {"": "name a command", "mend": "mend", "bind": "PORT", "top -i 0": "--interval", "top -i nan": "--interval",
                             "selftest -r -1": "--rounds", "status --force": "--force"}.items():
        assert cause in ctl.ask(arguments, status=2)["error"]
    assert ctl.guest.attempt("ionicctl status >/dev/full")[0] == 1


@soak
@on(OWN)
def test_every_way_of_naming_a_port(guest, ctl):
    address = ctl.ports[1]
    guest.run("ip link property add dev eth1 altname uplink")
    names = [address, address[5:], address[6:], "eth1", "ETH1", "uplink", "ionic_1", "Ionic_1", " eth1\r\n"]
    assert [port["port"] for port in ctl.ask(f"status {shlex.join(names)}")["ports"]] == [address]
    guest.run("ip link property del dev eth1 altname uplink")
    for name in ["lo", "", "00:00.0", "0001" + address[4:], address + "x"]:
        assert f"'{name}' is no ionic port; this machine has {ctl.ports[0]} (eth0 ionic_0)" in ctl.ask(f"status '{name}'", 4)["error"]

    two_domains = privately(f"""cd /sys/bus/pci/devices; port=$(realpath {address}); mount -t tmpfs - $PWD; cd $PWD
                                ln -s $port 0000:c1:0a.0; ln -s $port 10000:c1:0a.0""")
    assert ctl.ask("status 10000:C1:0A.0", prefix=two_domains)["ports"][0]["port"] == "10000:c1:0a.0"
    assert "give the whole PCI address" in ctl.ask("status C1:0a.0", 4, two_domains)["error"]


# status and top


@on(OWN)
def test_status(guest, ctl):
    idle, = ctl.ask("status eth0")["ports"]
    busy, = ctl.ask("status eth0", prefix=f"{PROGRAMS}/occupy 2 3 100")["ports"]
    assert (busy["port"], busy["driver"], busy["netdev"], busy["rdma"]) == (ctl.ports[0], DRIVER, "eth0", "ionic_0")
    assert busy["firmware"] == guest.run("cat /sys/class/infiniband/ionic_0/fw_ver")
    assert busy["link"] == {"state": "up", "megabits": int(guest.run("cat /sys/class/net/eth0/speed")), "mtu": 4200, "path_mtu": 4096}
    assert (busy["pipelines"], busy["pipeline_qps"], idle["pipeline_qps"]) == (2, [0, 3], [0, 0])
    assert (busy["cmb_bytes"], idle["cmb_bytes"]["used"]) == ({"used": 3 * 4096, "total": 8 << 20}, 0)
    assert busy["page_table_entries"]["used"] >= idle["page_table_entries"]["used"] + 100
    assert [(gid["index"], gid["address"][:6], gid["best"]) for gid in busy["gids"]] == [(0, "fe80::", False), (1, "192.0.", True)]
    assert re.search(r"1 +192.0.2.1 on eth0 +<- use this", guest.run("ionicctl status"))


@soak
@on(UPSTREAM)
def test_on_the_in_tree_driver(guest, ctl):
    port, = ctl.ask("status ionic_0")["ports"]
    assert (port["driver"], port["pipelines"], port["cmb_bytes"], port["gids"][1]["best"]) == ("ionic", 2, None, True)
    assert f"ionicctl bind {ctl.ports[0]}" in ctl.finding("no-srq")["fix"]
    assert "needs this project's libionic" in ctl.ask("selftest", 1)["error"]
    trials = ctl.ask("selftest -r 2 ionic_0", prefix=f"LD_LIBRARY_PATH={LIBRARIES}")["trials"]
    assert [trial["result"] for trial in trials] == ["pass"] * 6


@soak
@on(OWN, UPSTREAM)
def test_top_counts_what_the_device_did(guest, ctl):
    before = guest.model("status")["nics"][0]["counters"]
    updates = guest.run(f"""rm -f /run/top; ionicctl top --json -i 0.3 ionic_0 >/run/top & trap "kill $!" EXIT
                           lines() {{ until [[ -e /run/top ]] && (($(wc -l </run/top) >= $1)); do sleep 0.1; done; }}
                           lines 1; {{ modelctl set seed=1 loss=0.1; {PROGRAMS}/relaxed-ordering 5; modelctl restore; }} >/dev/null
                           lines $(($(wc -l </run/top) + 2)); cat /run/top""")
    after = guest.model("status")["nics"][0]["counters"]
    ports = [json.loads(line)["ports"][0] for line in updates.splitlines()]
    for name in ["tx_bytes", "rx_bytes", "tx_packets", "rx_packets", "retransmissions"]:
        assert sum(port[name] for port in ports) == after[name] - before[name] > 0
    errors = ["ack_timeouts", "rx_duplicates", "rx_out_of_sequence", "rx_out_of_buffer", "rnr_naks_received", "rx_dropped"]
    assert sum(port["errors"] for port in ports) == sum(after[name] - before[name] for name in errors) > 0
    assert re.fullmatch(r"DEVICE .*\nionic_0( +0(\.0)?){6}", guest.run("ionicctl top -n 1 -i 0.1 eth0"))


@soak
@on(f"{OURS} --set statistics=0")
def test_top_without_the_firmwares_counters(guest, ctl):
    update = guest.run(f"""rm -f /run/top; ionicctl top --json -i 0.3 ionic_0 >/run/top & trap "kill $!" EXIT
                           until grep -sm 1 '"tx_bytes":[1-9]' /run/top; do {PROGRAMS}/relaxed-ordering 1 >/dev/null; done""")
    port, = json.loads(update)["ports"]
    assert port["tx_packets"] > 0 and port["retransmissions"] is None


# doctor


@on(OWN)
def test_a_healthy_machine_has_no_finding(guest, ctl):
    assert guest.run("ionicctl doctor") == "No problem found."


@soak
@on(OWN)
def test_doctor_on_device_nodes(guest, ctl):
    container = privately("mount -t tmpfs - /dev/infiniband")
    found = ctl.findings(prefix=container)
    assert list(found) == ["device-node", "no-rdma-cm"] and all("--device /dev/infiniband" in one["fix"] for one in found.values())
    assert "is missing" in ctl.ask("selftest", 1, container)["error"]

    guest.run("rm /dev/infiniband/uverbs0; cp -a /dev/infiniband/uverbs1 /dev/infiniband/uverbs0")
    ctl.follow(ctl.finding("device-node"))
    guest.run("chmod 600 /dev/infiniband/uverbs0")
    nobody = "env -u LD_LIBRARY_PATH setpriv --reuid 65534 --regid 65534 --clear-groups"
    ctl.follow(ctl.finding("device-access", prefix=nobody))
    assert "device-access" not in ctl.findings(prefix=nobody)
    assert "only root" in ctl.ask("unbind eth0", 1, nobody)["error"]


@soak
@on(OWN)
def test_doctor_without_the_core_modules(guest, root):
    guest.run("rmmod rdma_ucm")
    manager = root.finding("no-rdma-cm")
    guest.run("rmmod ib_uverbs")
    root.follow(root.findings()["device-node"])
    root.follow(manager)
    assert root.findings() == {}


LIBRARY_FAULTS = {
    "none": ("library-missing", "no provider for ionic_0", with_libraries("true")),
    "not-configured": ("library-missing", "'driver ionic'", privately("mount -t tmpfs - /etc/libibverbs.d")),
    "no-libibverbs": ("library-missing", "apt install libibverbs1", privately(f"mount --bind /dev/null {PACKAGED}/libibverbs.so.1")),
    "kernel-abi": ("library-abi", "accepts ABI 1 and 4", with_libraries(f"cp {STALE} /mnt/$wanted; export STALE_ABI=4")),
    "unknown-abi": ("library-abi", "has ABI 3", with_libraries("echo 3 >/mnt/abi; mount --bind /mnt/abi /sys/class/infiniband_verbs/uverbs0/abi_version")),
    "other-name": ("library-release", "/mnt/libionic-rdmav34.so", with_libraries(f"cp {LIBRARIES}/$wanted /mnt/libionic-rdmav34.so")),
    "other-symbols": ("library-release", "IBVERBS_PRIVATE_34",
                      with_libraries(f"sed 's/IBVERBS_PRIVATE_../IBVERBS_PRIVATE_34/g' {LIBRARIES}/$wanted >/mnt/$wanted")),
    "other-calls": ("library-release", "is for rdma-core 56",
                    with_libraries(f"cp {STALE} /mnt/libionic.so.1.0.56.0; ln -s libionic.so.1.0.56.0 /mnt/$wanted")),
    "other-calls-unnamed": ("open-failed", "built for this libibverbs", with_libraries(f"cp {STALE} /mnt/$wanted")),
    "crash": ("library-release", "Segmentation fault", with_libraries(f"cp {STALE} /mnt/$wanted; export STALE_CRASH=1")),
    "other-release": ("library-release", "is for rdma-core 44",
                      with_libraries(f"cp {LIBRARIES}/$wanted /mnt/libionic.so.1.1.44.0; ln -s libionic.so.1.1.44.0 /mnt/$wanted")),
    "upstream": ("no-srq", "Install this project's libionic", with_libraries(f"ln -s {PACKAGED}/libionic.so.1 /mnt/$wanted")),
}


@soak
@on(OWN)
@pytest.mark.parametrize("fault", LIBRARY_FAULTS)
def test_doctor_on_libraries(ctl, fault):
    name, words, prefix = LIBRARY_FAULTS[fault]
    finding = ctl.finding(name, prefix=prefix)
    assert words in finding["problem"] + finding["fix"]
    if name == "library-release":
        assert re.search(r"built for rdma-core \d+\. In a container", finding["fix"])


@soak
@on(OWN)
def test_only_selftest_needs_the_libraries(ctl):
    broken = privately(f"unset LD_LIBRARY_PATH; mount --bind /dev/null {PACKAGED}/libibverbs.so.1")
    assert ctl.ask("status eth0", prefix=broken)["ports"][0]["pipelines"] == 2
    assert ctl.ask("bind eth0", prefix=broken)["ports"][0]["driver"] == DRIVER
    assert "apt install libibverbs1" in ctl.ask("selftest", 1, broken)["error"]
    assert "no provider for ionic_0" in ctl.ask("selftest", 1, with_libraries("true"))["error"]


@soak
@on(OWN)
def test_doctor_on_the_network(guest, root):
    guest.run("ip link set eth0 mtu 4191")
    small = root.finding("small-mtu")
    assert "carry 2048 bytes" in small["problem"] and "(4)" in guest.run("ibv_devinfo -d ionic_0 | grep active_mtu")
    root.follow(small)
    guest.run("ip link set eth0 down; ip -4 address flush dev eth0")
    assert "ip link set eth0 up" in root.ask("selftest eth0", 1)["error"]
    root.follow(root.finding("link-down"))
    # It waits for the link, and needs no address from the user.
    assert {trial["result"] for trial in root.ask("selftest -r 1 eth0")["trials"]} == {"pass"}
    root.follow(root.finding("no-ipv4-gid"))
    guest.run("until ionicctl doctor eth0; do sleep 0.1; done")

    guest.model("link 0 down")
    try:
        guest.run("until grep -q 0 /sys/class/net/eth0/carrier; do sleep 0.1; done")
        assert "cable" in root.finding("no-carrier")["fix"]
    finally:
        guest.model("link 0 up")
    assert "--network host" in root.finding("no-netdev", prefix="unshare -n " + privately("mount -t sysfs - /sys"))["fix"]


@soak
@on(OWN)
def test_doctor_on_resources(guest, ctl):
    memlock = ctl.finding("memlock", prefix="ulimit -l 8192;")
    assert "8192 KiB" in memlock["problem"] and "memlock unlimited" in memlock["fix"]
    crowded = ctl.finding("one-pipeline", prefix=f"{PROGRAMS}/occupy 2 4 1")
    assert "All 4 QPs are on pipeline 1" in crowded["problem"] and "ionic_dv_pd_set_udma_mask" in crowded["fix"]
    assert ctl.findings(prefix=f"{PROGRAMS}/occupy 3 4 3000") == {}
    assert "huge pages" in ctl.finding("page-table", prefix=f"{PROGRAMS}/occupy 3 0 3800")["fix"]
    assert "No space left" in guest.attempt(f"{PROGRAMS}/occupy 3 0 5000 true")[1]
    assert "was refused" in ctl.finding("page-table")["problem"] and ctl.findings("ionic_1") == {}


@soak
@on(OLD_FIRMWARE)
def test_on_old_firmware(ctl):
    assert "Update the firmware" in ctl.finding("no-srq")["fix"]
    trials = ctl.ask("selftest -r 2 ionic_0")["trials"]
    assert [(trial["placement"], trial["result"]) for trial in trials] == [("host", "pass"), ("cmb", "skip"), ("express", "skip")]


@soak
@on(OWN)
def test_doctor_on_a_failing_device(guest, root):
    guest.run(f"echo 1000 >/sys/module/{DRIVER}/parameters/admin_timeout_ms; modelctl set stall-admin=1")
    try:
        assert "dmesg" in root.findings()["open-failed"]["fix"]
        guest.run(f"while [[ -e /sys/bus/pci/devices/{root.ports[0]}/infiniband/ionic_0 ]]; do sleep 0.1; done")
        assert f"dmesg | grep {root.ports[0]}" in root.finding("device-failed", root.ports[0])["fix"]
    finally:
        guest.model("restore")


@soak
@on(OWN)
def test_doctor_without_a_card(ctl):
    bare = privately("mount -t tmpfs - /sys/bus/pci/devices")
    assert "lspci" in ctl.finding("no-card", "", bare)["fix"]
    assert "no ionic port" in ctl.ask("status", 4, bare)["error"]


@on(OWN)
def test_doctor_on_who_has_the_port(guest, root):
    port = root.ports[0]
    guest.run(f"rmmod {DRIVER}")
    root.follow(root.finding("no-driver", port))
    assert root.drivers() == [DRIVER, "none"]
    root.ask(f"unbind {port}")
    assert root.drivers() == ["ionic", "none"]
    assert root.ask(f"status {port}")["ports"][0]["firmware"]
    assert "no RDMA device" in root.ask(f"selftest {port}", 1)["error"] + root.ask(f"top {port}", 1)["error"]
    root.follow(root.finding("in-tree-driver", port))
    assert root.drivers() == [DRIVER, "none"]

    guest.run(f"""umount /lib/modules/{root.release}; modprobe pci-stub; cd /sys/bus/pci/devices/{port}
                  echo pci-stub >driver_override; echo {port} >driver/unbind; echo {port} >/sys/bus/pci/drivers_probe""")
    assert "the driver pci-stub" in root.ask(f"bind {port}", 3)["error"]
    root.follow(root.finding("other-driver", port))
    assert root.drivers() == [DRIVER, "none"] and guest.run(f"cat /sys/bus/pci/devices/{port}/driver_override") == "(null)"


@soak
@on(OWN)
def test_a_module_that_cannot_load(guest, root):
    port = root.ports[0]
    guest.run(f"rmmod {DRIVER}; modprobe ionic")
    # What Secure Boot leaves in securityfs.
    locked = privately("mount -t tmpfs - /sys/kernel/security; echo 'none [integrity] confidentiality' >/sys/kernel/security/lockdown")
    refusal = root.findings(port, locked)["secure-boot"]
    assert "unsigned" in refusal["problem"] and "mokutil --import" in refusal["fix"]
    assert list(root.findings(port)) == ["in-tree-driver"]

    assert list(root.findings(port, privately("mount -t tmpfs - /lib/modules"))) == ["in-tree-driver"]

    root.install_modules(ours=False)
    assert f"linux-headers-{root.release}" in root.findings(port)["module-missing"]["fix"]
    assert "dkms autoinstall" in root.ask(f"bind --persist {port}", 1)["error"]
    assert root.drivers() == ["ionic", "ionic"] and not root.ask(f"status {port}")["ports"][0]["persistent"]


@soak
@on(f"{OWN} --append module.sig_enforce=0")
def test_a_kernel_that_enforces_signatures(guest, ctl):
    """Enforcing cannot be undone, hence a machine for this alone."""
    port, module = ctl.ports[0], ctl.install_modules() / f"{DRIVER}.ko"
    guest.run(f"rmmod {DRIVER}; echo 1 >/sys/module/module/parameters/sig_enforce; modprobe ionic")
    assert "is unsigned" in ctl.ask(f"bind {port}", 1)["error"]

    signed, key = module.parent / "signed", module.parent / "key.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=DKMS module signing key",
                    "-keyout", key, "-out", key], check=True, capture_output=True)
    subprocess.run([f"/lib/modules/{ctl.release}/build/scripts/sign-file", "sha256", key, key, module, signed], check=True)
    replace = f"mount --bind {{}} /lib/modules/{ctl.release}/{DRIVER}.ko"
    guest.run(replace.format(signed.relative_to(CHECKOUT)))
    assert "'DKMS module signing key', which is not enrolled" in ctl.findings(port)["secure-boot"]["problem"]
    assert "mokutil --import" in ctl.ask(f"bind {port}", 1)["error"] and ctl.drivers() == ["ionic", "ionic"]

    # A module that Debian signed stands in for ours with its key enrolled.
    guest.run(f"xzcat $(modinfo -n ionic) >/run/trusted.ko; {replace.format('/run/trusted.ko')}")
    assert list(ctl.findings(port)) == ["in-tree-driver"]


# bind and unbind


@soak
@on(OWN)
def test_a_port_in_use_moves_only_by_force(guest, root):
    assert "address 192.0.2.1/24" in root.ask("unbind eth0", 3)["error"]
    guest.run("ip -4 address flush dev eth1; ip -4 route flush table all dev eth1")
    for use, setup, undo in [
            ("address 2001:db8::1/64", "address add 2001:db8::1/64 dev eth1", "address del 2001:db8::1/64 dev eth1"),
            ("route default", "route add default dev eth1 table 7", "route flush table 7"),
            ("route 2001:db8::/32", "route add 2001:db8::/32 nexthop via fe80::1 dev eth0 nexthop via fe80::1 dev eth1", "route del 2001:db8::/32"),
            ("upper device tagged", "link add link eth1 name tagged type vlan id 5", "link del tagged")]:
        guest.run(f"umount /lib/modules/{root.release} 2>/dev/null || true; modprobe 8021q; ip {setup}")
        assert f"would lose: {use}." in root.ask("unbind eth1", 3)["error"]
        guest.run(f"ip {undo}")
    root.install_modules()
    assert "another network namespace" in root.ask(f"unbind {root.ports[1]}", 3, "unshare -n")["error"]
    root.ask("unbind eth1 eth0", 3)
    assert root.drivers() == [DRIVER, DRIVER]

    moved, = root.ask("unbind ionic_1")["ports"]
    assert (moved["old_driver"], moved["driver"], moved["rdma"]) == (DRIVER, "ionic", None)
    guest.run("ip address add 192.0.2.2/24 dev eth1")
    root.ask("bind eth1", 3)
    assert f"moved from ionic to {DRIVER}" in guest.run("ionicctl bind --force eth1")
    assert "already has" in guest.run("ionicctl bind eth0") and "192.0.2.1" in guest.run("ip address show eth0")


@soak
@on(OWN)
def test_the_old_driver_gets_the_port_back(guest, root):
    root.ask("unbind --force eth0 eth1")
    guest.run(f"echo 500 >/sys/module/{DRIVER}/parameters/admin_timeout_ms; modelctl set stall-admin=1")
    try:
        failed, = root.ask("bind --persist eth0 eth1", 1)["ports"]
    finally:
        guest.model("restore")
    assert "The port is back with ionic" in failed["error"] and failed["netdev"] and not failed["persistent"]
    assert root.drivers() == ["ionic", "ionic"] and guest.run(f"cat /sys/bus/pci/devices/{root.ports[0]}/driver_override") == "(null)"


def boot(guest):
    """Does what a boot does: udev is told of every PCI function, and loads the drivers that it finds for them."""
    guest.run("""trap 'udevadm control --exit' EXIT
                 unshare -m sh -c 'mkdir -p /run/rules; cp /usr/lib/udev/rules.d/80-drivers.rules /run/rules
                                   mount --bind /run/rules /usr/lib/udev/rules.d; env -i /usr/lib/systemd/systemd-udevd --daemon'
                 udevadm trigger --action add --subsystem-match pci --settle""")


@soak
@on(OWN)
def test_binding_for_every_boot(guest, root):
    second = root.ports[1]
    in_tree = "none" if root.kernel == "6.1" else "ionic"
    unload = f"rmmod {DRIVER} ionic 2>/dev/null || true"
    guest.run(f"mkdir -p '/opt/my tools'; cp -r {root.stage}/usr/. '/opt/my tools'; '/opt/my tools/bin/ionicctl' bind --persist eth1")
    assert guest.run("ls /etc/udev/rules.d | grep ionic") == f"70-ionicctl-{second}.rules"

    guest.run(unload)
    boot(guest)
    assert root.drivers() == [in_tree, DRIVER]
    # An initramfs may have loaded the in-tree driver already.
    guest.run(f"{unload}; modprobe -q ionic || true")
    boot(guest)
    assert root.drivers() == [in_tree, DRIVER]

    assert "The next boot" in guest.run(f"ionicctl unbind {second}")
    assert not root.ask(f"unbind --persist {second}")["ports"][0]["persistent"] and root.drivers() == [in_tree, in_tree]
    assert "ionic" not in guest.run("ls /etc/udev/rules.d")


@soak
@on(*OLDER_KERNELS)
def test_binding_on_older_kernels(guest, root):
    test_binding_for_every_boot(guest, root)


# selftest


def failures(trials):
    assert all([check["name"] for check in trial["checks"]] == CHECKS for trial in trials)
    return {check["name"]: check["detail"] for trial in trials for check in trial["checks"] if check["result"] != "pass"}


@on(OWN)
@pytest.mark.parametrize("rounds", [2, pytest.param(100, marks=soak)])
def test_selftest_passes_everywhere(guest, ctl, rounds):
    before = guest.model("status")["nics"][1]["counters"]["reordered_writes"]
    guest.model("set reorder=0.5")
    try:
        trials = ctl.ask(f"selftest -r {rounds} ionic_1")["trials"]
    finally:
        guest.model("restore")
    assert {(trial["pipeline"], trial["placement"]) for trial in trials} == {(n, place) for n in (0, 1) for place in ("host", "cmb", "express")}
    assert failures(trials) == {} and guest.model("status")["nics"][1]["counters"]["reordered_writes"] > before


@on(OLD_FIRMWARE)
def test_selftest_notices_wrong_data(guest, ctl):
    decoy = f"LD_PRELOAD={LIBRARIES}/libdecoy-regions.so DECOY_LEAST=4096 DECOY_MOST=0x100000"
    failed = failures(ctl.ask("selftest ionic_0", 1, decoy)["trials"][:1])
    assert set(failed) == set(CHECKS) - {"atomic"} and all(re.match(r"round 1: .*byte \d+ of \d+ is", why) for why in failed.values())
    status, output = guest.attempt(f"{decoy} ionicctl selftest ionic_0")
    assert status == 1 and "fill FAILED" in output and output.endswith("FAILED.")


@soak
@on(OLD_FIRMWARE)
def test_selftest_notices_wrong_and_missing_words(ctl):
    failed = failures(ctl.ask("selftest ionic_0", 1, f"LD_PRELOAD={LIBRARIES}/libdecoy-regions.so DECOY_MOST=8")["trials"][:1])
    assert list(failed) == ["atomic", "fence", "ordering"] and "wrong value" in failed["atomic"] and "timed out" in failed["ordering"]


@soak
@on(OWN)
def test_selftest_notices_a_device_that_reorders_strict_writes(guest, ctl):
    guest.model("set reorder=0.5")
    try:
        failed = failures(ctl.ask("selftest -r 200 ionic_0", 1, f"LD_PRELOAD={LIBRARIES}/librelax-all.so")["trials"])
    finally:
        guest.model("restore")
    assert set(failed) == {"fence", "ordering"} and "strict region" in failed["ordering"]


@soak
@on(OWN)
def test_selftest_says_when_it_needs_an_address(guest, root):
    guest.run("ip address flush dev eth0")
    guest.run(root.ask("selftest eth0", 1)["error"].partition("will do: ")[2])
    assert failures(root.ask("selftest -r 1 eth0")["trials"]) == {}


@soak
@on(OWN)
def test_selftest_names_a_low_memlock_limit(ctl):
    limited = "ulimit -l {}; setpriv --bounding-set -ipc_lock"
    assert "memlock" in failures(ctl.ask("selftest ionic_0", 1, limited.format(64))["trials"])["ring"]
    assert failures(ctl.ask("selftest -r 1 ionic_0", 0, limited.format(2048))["trials"]) == {}


@soak
@on(f"{OUR_PROVIDER} --set cmb=0")
def test_selftest_on_the_in_tree_driver_without_a_cmb(ctl):
    assert [trial["result"] for trial in ctl.ask("selftest -r 1 ionic_0")["trials"]] == ["pass"] * 2 + ["skip"] * 4


# The manual

KILLED_PEER = """ssh guest1 "ib_write_bw -D 60 -d $DEV -x $GID & echo \\$! >/run/server; wait" &
                 until ssh guest1 'ss -ltn | grep -q :18515'; do :; done
                 sent() { cat /sys/class/infiniband/$DEV/ports/1/hw_counters/tx_packets; }; before=$(sent)
                 ib_write_bw -D 60 -d $DEV -x $GID $PEER & client=$!
                 until (($(sent) > before)); do sleep 0.1; done
                 ssh guest1 'kill -9 $(cat /run/server)'; ! wait $client"""


@soak
@on(f"{OURS} --nics 1 --peer ours")
def test_the_page_for_the_first_card(guest, ctl):
    """Runs each command as written, but for fewer rounds, from where a stock Debian starts."""
    page = (CHECKOUT / "docs/first-card.md").read_text().replace("--rounds 1000", "--rounds 10")
    ctl.install_modules()
    guest.run(f"rmmod {DRIVER}; modprobe ionic")
    variables = ""
    for line in "".join(re.findall(r"```sh\n(.*?)```", page, re.S)).splitlines():
        if re.match("[A-Z]+=", line):
            variables += line + "\n"
        elif line == "ionicctl doctor":
            ctl.finding("in-tree-driver", "")
        elif "$PEER" in line and not line.startswith("ping"):
            server = "rping -s" if line.startswith("rping") else line.replace("$PEER", "")
            listening = "rdma resource show cm_id | grep -q LISTEN" if line.startswith("rping") else "ss -ltn | grep -q :18515"
            guest.run(f"""{variables} ssh guest1 "{server}" & until ssh guest1 '{listening}'; do :; done; {line}; wait $!""", timeout=600)
        else:
            if line.endswith("/reset"):
                assert "Failed status" in guest.run(variables + KILLED_PEER, timeout=600)
            guest.run(variables + line, timeout=600)
    assert ctl.drivers() == ["ionic"]
