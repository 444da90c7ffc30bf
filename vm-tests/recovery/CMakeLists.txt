# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
add_executable(recovery-tests machine.cpp traffic.cpp firmware_test.cpp soak_test.cpp sweep_test.cpp)
target_link_libraries(recovery-tests PRIVATE verbs-support ionic-abi nlohmann_json::nlohmann_json)
target_compile_options(recovery-tests PRIVATE -O0)
