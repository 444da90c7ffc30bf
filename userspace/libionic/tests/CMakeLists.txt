# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
find_package(rapidcheck REQUIRED)

add_executable(libionic-tests
  completion_test.cpp model_test.cpp objects_test.cpp posting_test.cpp rig.cpp threads_test.cpp ../src/cmb.cpp)
target_include_directories(libionic-tests PRIVATE ../src)
target_compile_options(libionic-tests PRIVATE -O1 -fno-strict-aliasing)
target_link_libraries(libionic-tests PRIVATE ionic ionic-null-kernel rapidcheck GTest::gtest_main)
gtest_discover_tests(libionic-tests TEST_PREFIX libionic.
  PROPERTIES TIMEOUT 60 ENVIRONMENT "RC_PARAMS=seed=1 max_success=400")

add_test(NAME libionic.Linkage
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/linkage_test" "$<TARGET_SONAME_FILE:ionic>" "${VERBS_PRIVATE_ABI}")
