# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Programs that run in a guest. The pytest files beside this one start them.
find_package(nlohmann_json REQUIRED)
find_package(rapidcheck REQUIRED)

add_library(verbs-support OBJECT verbs/support.cpp)
target_link_libraries(verbs-support PUBLIC example-support ionic GTest::gtest PRIVATE nlohmann_json::nlohmann_json)

add_executable(verbs-tests
  verbs/datagram_test.cpp
  verbs/memory_test.cpp
  verbs/placement_test.cpp
  verbs/shared_queue_test.cpp
  verbs/state_test.cpp
  verbs/transfer_test.cpp
  verbs/wire_test.cpp)
target_link_libraries(verbs-tests PRIVATE verbs-support)
# These mostly wait for the device, and build several times faster this way.
target_compile_options(verbs-support PRIVATE -O0)
target_compile_options(verbs-tests PRIVATE -O0)

# Apart, since the others must also load with upstream's library. Optimised, as an application's inline code is.
add_executable(api-tests verbs/api_test.cpp)
target_link_libraries(api-tests PRIVATE verbs-support rapidcheck)
target_compile_options(api-tests PRIVATE -O2)

add_executable(exchange programs/exchange.cpp)
target_link_libraries(exchange PRIVATE example-support)

add_library(relax-all MODULE programs/relax_all.cpp)
target_link_libraries(relax-all PRIVATE PkgConfig::IBVERBS)

pkg_check_modules(RDMACM REQUIRED IMPORTED_TARGET librdmacm)
add_library(stay-connected MODULE programs/stay_connected.cpp)
target_link_libraries(stay-connected PRIVATE PkgConfig::RDMACM)

pkg_check_modules(MPI REQUIRED IMPORTED_TARGET ompi-c)
add_executable(allreduce programs/allreduce.cpp)
target_link_libraries(allreduce PRIVATE PkgConfig::MPI)

add_subdirectory(driver)
add_subdirectory(recovery)
