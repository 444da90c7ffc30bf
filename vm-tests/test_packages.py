# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""On each stock Debian, the packages install, work, stand in for upstream's files, and leave nothing behind.

The tests of a suite share a guest and run in order. They need `make packages stock-roots`.
"""
import re

import pytest

from harness import on

SUITES = {"bookworm": 44, "trixie": 56, "forky": 65}  # with their releases of rdma-core
PACKAGES = "ionic-rdma-dkms libionic1 libionic-dev ionicctl ionic-model"
PORTS = ["0000:01:00.0", "0000:02:00.0"]
SLOW = 2 * 3600  # seconds, for a compiler under emulation
# What apt, dpkg, ldconfig and DKMS keep for themselves, whichever package they handle.
BOOKKEEPING = re.compile(r"/var/(log|cache|lib/apt)/|/var/lib/dpkg/(.*-old|.*lock.*|triggers/Lock)$|/var/lib/dkms/mok\.|/tmp/work")

pytestmark = [pytest.mark.soak, on(*(f"--stock {suite} --memory 3G --timeout {2 * SLOW}" for suite in SUITES))]


def suite_of(guest):
    return guest.options.split()[1]


def holders(guest):
    """Each port's driver."""
    return [guest.run(f"readlink /sys/bus/pci/devices/{port}/driver || :").rpartition("/")[2] for port in PORTS]


def other_driver(guest):
    return "pci-stub" if suite_of(guest) == "bookworm" else "ionic"  # Linux 6.1 in Debian has no ionic


def changed_files(guest):
    """Those that differ from the stock root's, are new, or are gone."""
    return set(guest.run("""
        find /run/root-changes -mindepth 1 -printf '/%P\\n' | while read -r file; do
            before=/run/root-before$file
            [[ -d $file && -d $before ]] || diff -q --no-dereference "$file" "$before" &>/dev/null || echo "$file"
        done""", SLOW).splitlines())


@pytest.fixture
def installed(guest):
    if not hasattr(guest, "changed_by_booting"):
        guest.changed_by_booting = changed_files(guest)
        guest.run("modprobe pci-stub ids=1dd8:1002" if other_driver(guest) == "pci-stub" else "modprobe ionic")
        assert holders(guest) == [other_driver(guest)] * 2
        guest.run(f"apt install -y ./build/packages/{suite_of(guest)}/*.deb", SLOW)
    return guest


@pytest.fixture
def bound(installed):
    if holders(installed) != ["ionic_rdma_pci"] * 2:
        installed.run(f"rmmod pci-stub || :; ionicctl bind {' '.join(PORTS)}; load-driver")
    return installed


def assert_ours_is_in_use(guest):
    library = f"/usr/lib/x86_64-linux-gnu/libionic.so.1.1.{SUITES[suite_of(guest)]}.0"
    loaded = guest.run("LD_DEBUG=libs ibv_devinfo 2>&1 | sed -n 's/.*calling init: \\(.*libionic\\)/\\1/p' | xargs realpath")
    linked = guest.run("ldconfig -p | sed -n 's/.*libionic.so.* => //p' | xargs realpath")
    assert loaded == library and set(linked.split()) == {library}
    assert guest.run(f"dpkg --verify {PACKAGES} ibverbs-providers libibverbs-dev", SLOW) == ""


def test_dkms_builds_the_module_and_no_port_moves(installed):
    assert re.search(rf"ionic-rdma/.*{re.escape(installed.run('uname -r'))}.*: installed", installed.run("dkms status"))
    assert holders(installed) == [other_driver(installed)] * 2
    at_boot = installed.run(f"modprobe --resolve-alias $(</sys/bus/pci/devices/{PORTS[0]}/modalias) || :; lsmod")
    assert "ionic_rdma_pci" not in at_boot
    installed.run("modprobe ionic_rdma_pci")
    assert holders(installed) == [other_driver(installed)] * 2
    installed.run("modprobe -r ionic_rdma_pci")


def test_bound_ports_carry_traffic(bound):
    assert_ours_is_in_use(bound)
    assert bound.run("ionicctl selftest", SLOW).count("ordering ok") == 12  # 2 ports, 2 pipelines, 3 placements
    assert "1000 iters in" in bound.run("pair ibv_rc_pingpong -c")
    bound.run("ionicctl status; ionicctl doctor; ionic-model --version")


def test_ours_stays_after_ldconfig_and_reinstalling_upstreams(bound):
    assert bound.run("ldconfig") == ""
    assert_ours_is_in_use(bound)
    bound.run("dpkg --install /var/local/packages/{ibverbs-providers,libibverbs-dev}_*.deb; ldconfig", SLOW)
    assert_ours_is_in_use(bound)


def test_the_library_fits_one_release_of_libibverbs(installed):
    release = SUITES[suite_of(installed)]
    depends = installed.run("dpkg-query --show --showformat='${Depends}' libionic1")
    assert f"libibverbs1 (>= {release}" in depends and f"libibverbs1 (<< {release + 1}~)" in depends


@pytest.mark.parametrize("build", [
    "c++ -std=c++20 fill.cpp $(pkg-config --cflags --libs libionic) -o fill",
    """cat >CMakeLists.txt <<END
cmake_minimum_required(VERSION 3.25)
project(fill CXX)
find_package(ionic 0.1 REQUIRED)
add_executable(fill fill.cpp)
target_link_libraries(fill PRIVATE ionic::ionic)
END
cmake . && cmake --build ."""], ids=["pkg-config", "find_package"])
def test_a_program_outside_the_checkout(bound, build):
    output = bound.run(f"cd $(mktemp -d /tmp/workXXXX); cp /usr/share/doc/libionic-dev/examples/fill.cpp .; {build}; ./fill", SLOW)
    assert output.count("data matches") == 2


def test_purging_leaves_nothing_behind(bound):
    bound.run(f"ionicctl bind --persist {PORTS[0]}")
    assert {"/usr/bin/ionicctl", f"/etc/udev/rules.d/70-ionicctl-{PORTS[0]}.rules"} <= changed_files(bound)
    bound.run(f"ionicctl unbind --force {' '.join(PORTS)}; modprobe -r ionic_rdma_pci")
    assert holders(bound) == ["" if other_driver(bound) == "pci-stub" else "ionic"] * 2
    assert "warning" not in bound.run(f"apt purge -y {PACKAGES}", SLOW)
    assert {file for file in changed_files(bound) - bound.changed_by_booting if not BOOKKEEPING.match(file)} == set()
