# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A driver and a provider agree on each kind of object. scripts/abi-runs gives the machines; each test is a column."""


def test_query(guest):
    assert guest.run("ibv_devinfo -v").count("PORT_ACTIVE (4)") == 2


def test_rc(guest):
    assert "50 iters in" in guest.run("pair ibv_rc_pingpong -c -n 50")


def test_ud(guest):
    assert "50 iters in" in guest.run("pair ibv_ud_pingpong -c -n 50")


def test_rdma_cm(guest):
    guest.run("pair ib_write_bw -R -n 50")


def test_transfers(guest):
    guest.gtest("verbs-tests", "*Transfer*")


def test_placement(guest):
    guest.gtest("verbs-tests", "AnyDriver*")


def test_program(guest, program):
    guest.run(*program)
