# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Programs that run in a guest. The pytest files beside this one start them.
find_package(nlohmann_json REQUIRED)

add_executable(verbs-tests
  verbs/datagram_test.cpp
  verbs/memory_test.cpp
  verbs/placement_test.cpp
  verbs/shared_queue_test.cpp
  verbs/state_test.cpp
  verbs/support.cpp
  verbs/transfer_test.cpp)
target_link_libraries(verbs-tests PRIVATE example-support ionic GTest::gtest nlohmann_json::nlohmann_json)
# These mostly wait for the device, and build several times faster this way.
target_compile_options(verbs-tests PRIVATE -O0)

add_executable(exchange programs/exchange.cpp)
target_link_libraries(exchange PRIVATE example-support)

add_executable(own-queues programs/own_queues.cpp)
target_link_libraries(own-queues PRIVATE example-support)

pkg_check_modules(MPI REQUIRED IMPORTED_TARGET ompi-c)
add_executable(allreduce programs/allreduce.cpp)
target_link_libraries(allreduce PRIVATE PkgConfig::MPI)

add_subdirectory(driver)
