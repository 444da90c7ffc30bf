# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
find_package(benchmark REQUIRED)
find_package(nlohmann_json REQUIRED)

add_library(raw-verbs STATIC raw_verbs.cpp)
target_link_libraries(raw-verbs PUBLIC ionic-abi)

add_library(driver-fixture STATIC fixture.cpp)
target_link_libraries(driver-fixture PUBLIC raw-verbs GTest::gtest PRIVATE nlohmann_json::nlohmann_json)

add_executable(driver-test cmb_test.cpp context_test.cpp input_test.cpp limits_test.cpp qp_test.cpp
               recovery_test.cpp region_test.cpp)
target_link_libraries(driver-test PRIVATE driver-fixture GTest::gtest_main nlohmann_json::nlohmann_json)

add_executable(host-tests child.cpp host_test.cpp isolation_test.cpp process_test.cpp)
target_link_libraries(host-tests PRIVATE driver-fixture verbs-support)

foreach(target driver-fixture driver-test host-tests)
  target_compile_options(${target} PRIVATE -O0)
endforeach()

add_executable(driver-bench control_bench.cpp)
target_link_libraries(driver-bench PRIVATE raw-verbs benchmark::benchmark_main)
