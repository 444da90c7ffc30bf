# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
find_package(rapidcheck REQUIRED)

function(add_library_tests name)
  add_executable(${name} rig.cpp loss_test.cpp threads_test.cpp ${ARGN})
  target_include_directories(${name} PRIVATE ../src)
  target_compile_options(${name} PRIVATE $<IF:$<CONFIG:Release>,-O1,-O0> -fno-strict-aliasing)
  target_link_libraries(${name} PRIVATE ionic ionic-null-kernel rapidcheck GTest::gtest_main)
endfunction()

if(CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  add_library_tests(libionic-tests race_test.cpp)
  add_test(NAME tsan.libionic COMMAND libionic-tests)
  return()
endif()

add_library_tests(libionic-tests
  completion_test.cpp data_path_test.cpp fork_test.cpp model_test.cpp objects_test.cpp posting_test.cpp ../src/cmb.cpp)
set(seeded "RC_PARAMS=seed=1 max_success=400")

if(CMAKE_CROSSCOMPILING)
  # The emulator has no seccomp and no other provider, and a program cannot start itself afresh in it.
  add_test(NAME aarch64.libionic
    COMMAND libionic-tests --gtest_filter=-DataPath.*:Fork.*:*MembarrierIsForbidden:*AnotherProvidersObjects)
  set_tests_properties(aarch64.libionic PROPERTIES ENVIRONMENT "${seeded}")
  add_test(NAME aarch64.Barriers
    COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/barriers_test" "${CMAKE_OBJDUMP}" "$<TARGET_FILE:ionic>")
  return()
endif()

gtest_discover_tests(libionic-tests TEST_PREFIX libionic. DISCOVERY_MODE PRE_TEST
  PROPERTIES TIMEOUT 60 ENVIRONMENT "${seeded}")
add_test(NAME libionic.Linkage
  COMMAND "${CMAKE_CURRENT_SOURCE_DIR}/linkage_test" "$<TARGET_SONAME_FILE:ionic>" "${VERBS_PRIVATE_ABI}")
