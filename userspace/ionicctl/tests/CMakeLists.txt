# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# What vm-tests/test_ionicctl.py causes faults with.
add_executable(occupy occupy.c)
target_link_libraries(occupy PRIVATE ionic)

add_library(decoy-regions MODULE decoy_regions.c)
target_compile_definitions(decoy-regions PRIVATE _GNU_SOURCE)
target_link_libraries(decoy-regions PRIVATE PkgConfig::IBVERBS)

add_library(stale-provider MODULE stale_provider.c)
target_link_libraries(stale-provider PRIVATE ionic-abi verbs-private PkgConfig::IBVERBS)
# Under its own file name, so that no other program finds it.
target_link_options(stale-provider PRIVATE LINKER:-soname,libionic.so.1)
