# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""The builds that need no toolbox name what they lack, and install what other builds need."""
import os
import re
import shlex
import subprocess

import pytest

from harness import CHECKOUT


def attempt(*command, **environment):
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=os.environ | environment)
    return done.returncode, done.stdout


def run(*command, **environment):
    status, output = attempt(*command, **environment)
    assert status == 0, output
    return output


def test_cmake_dkms_and_the_packages_have_one_version():
    patterns = {"CMakeLists.txt": r"ionic-rdma VERSION (\S+)", "kernel/ionic_rdma/dkms.conf": 'PACKAGE_VERSION="(.*)"',
                "debian/changelog": r"\((.*)\)", "docs/install.md": r"dkms install ionic-rdma/(\S+)"}
    assert len({re.search(pattern, (CHECKOUT / file).read_text())[1] for file, pattern in patterns.items()}) == 1


def test_cmake_names_all_missing_packages(tmp_path):
    status, output = attempt("cmake", "-S", CHECKOUT, "-B", tmp_path, "-DIONIC_MODEL=ON", "-DCMAKE_DISABLE_FIND_PACKAGE_CLI11=ON",
                             PKG_CONFIG_LIBDIR=str(tmp_path))
    assert status and "apt install libibverbs-dev libcli11-dev libisal-dev libpcap-dev\n" in output, output


def test_kbuild_names_the_missing_headers():
    status, output = attempt("make", "-C", "/run/checkout/kernel/ionic_rdma", "KDIR=/lib/modules/9.9-amd64/build")
    assert status and "apt install linux-headers-9.9-amd64" in output, output


def test_dkms_gets_the_abi_headers_and_no_tests(tmp_path):
    run("make", "-C", CHECKOUT / "kernel/ionic_rdma", "dkms-source", f"DESTDIR={tmp_path}")
    (source,) = tmp_path.glob("usr/src/*")
    assert {path.name for path in source.iterdir() if path.is_dir()} == {"abi", "eth", "ib", "nic"}


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("install") / "a prefix"
    run("cmake", "--install", CHECKOUT / "build/toolbox", "--prefix", folder)
    return folder


@pytest.mark.parametrize("way", ["pkg-config", "find_package"])
def test_a_c_program_builds_and_runs_against_an_installed_library(prefix, way, tmp_path):
    """Upstream's header and library, which the toolbox has too, both lack this call."""
    source, program = tmp_path / "user.c", tmp_path / "user"
    source.write_text("#include <infiniband/ionic_dv.h>\n#include <stdio.h>\n"
                      'int main(void) { return printf("%p %p", ionic_dv_qp_set_gda, ibv_get_device_name) < 0; }')
    if way == "pkg-config":
        flags = run("pkg-config", "--cflags", "--libs", "libionic", PKG_CONFIG_PATH=str(prefix / "lib/pkgconfig"))
        run("cc", source, *shlex.split(flags), "-o", program)
    else:
        (tmp_path / "CMakeLists.txt").write_text(
            "cmake_minimum_required(VERSION 3.25)\nproject(user C)\nfind_package(ionic 0.1 REQUIRED)\n"
            "add_executable(user user.c)\ntarget_link_libraries(user PRIVATE ionic::ionic)\n")
        run("cmake", "-S", tmp_path, "-B", tmp_path, f"-DCMAKE_PREFIX_PATH={prefix}")
        run("cmake", "--build", tmp_path)
    run(program, LD_LIBRARY_PATH=str(prefix / "lib"))


def test_the_installed_cpp_headers_need_nothing_from_the_checkout(prefix):
    run("c++", "-std=c++20", "-E", "-o", "/dev/null", f"-I{prefix}/include", prefix / "include/ionic/ionic.hpp")
