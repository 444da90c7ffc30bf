# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
find_package(benchmark REQUIRED)
find_package(nlohmann_json REQUIRED)

add_library(raw-verbs STATIC raw_verbs.cpp)
target_link_libraries(raw-verbs PUBLIC ionic-abi)

add_executable(driver-test fixture.cpp cmb_test.cpp context_test.cpp input_test.cpp limits_test.cpp qp_test.cpp
               recovery_test.cpp region_test.cpp)
target_link_libraries(driver-test PRIVATE raw-verbs GTest::gtest_main nlohmann_json::nlohmann_json)
target_compile_options(driver-test PRIVATE -O0)

add_executable(driver-bench control_bench.cpp)
target_link_libraries(driver-bench PRIVATE raw-verbs benchmark::benchmark_main)
