# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The model without its front end, which is slow to compile and reads nothing from a guest.
get_target_property(device model SOURCES)
list(FILTER device EXCLUDE REGEX "^(command_line|control)\\.cpp$")
list(TRANSFORM device PREPEND ../)
add_library(model-device STATIC ${device})
target_include_directories(model-device PUBLIC ..)
target_compile_definitions(model-device PUBLIC $<TARGET_PROPERTY:model,INTERFACE_COMPILE_DEFINITIONS>)
target_link_libraries(model-device PUBLIC ionic-abi PkgConfig::MODEL_LIBS)

add_library(model-fuzz-host OBJECT ../tests/rig.cpp admin.cpp host.cpp requests.cpp)
target_link_libraries(model-fuzz-host PUBLIC model-device GTest::gtest)

foreach(name admin packet vfio wqe)
  add_executable(fuzz-${name} ${name}_fuzzer.cpp)
  target_link_libraries(fuzz-${name} PRIVATE model-fuzz-host -fsanitize=fuzzer)
  add_test(NAME fuzz.${name} COMMAND fuzz-${name} -seed=1 -runs=3000 -len_control=0 -max_len=256)
endforeach()
