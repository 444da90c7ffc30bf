# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Programs that run in a guest. The pytest files beside this one start them.
find_package(nlohmann_json REQUIRED)
find_package(rapidcheck REQUIRED)

add_executable(verbs-tests
  verbs/api_test.cpp
  verbs/datagram_test.cpp
  verbs/memory_test.cpp
  verbs/placement_test.cpp
  verbs/shared_queue_test.cpp
  verbs/state_test.cpp
  verbs/support.cpp
  verbs/transfer_test.cpp)
target_link_libraries(verbs-tests PRIVATE example-support ionic GTest::gtest nlohmann_json::nlohmann_json rapidcheck)
# These mostly wait for the device, and build several times faster this way.
target_compile_options(verbs-tests PRIVATE -O0)
# Inline code must also be right when an application optimises it.
set_source_files_properties(verbs/api_test.cpp PROPERTIES COMPILE_OPTIONS -O2)

add_executable(exchange programs/exchange.cpp)
target_link_libraries(exchange PRIVATE example-support)

add_library(relax-all MODULE programs/relax_all.cpp)
target_link_libraries(relax-all PRIVATE PkgConfig::IBVERBS)

pkg_check_modules(MPI REQUIRED IMPORTED_TARGET ompi-c)
add_executable(allreduce programs/allreduce.cpp)
target_link_libraries(allreduce PRIVATE PkgConfig::MPI)

add_subdirectory(driver)
