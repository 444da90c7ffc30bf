# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
add_executable(fuzz-cqe cqe_fuzzer.cpp ../tests/rig.cpp)
target_link_libraries(fuzz-cqe PRIVATE ionic ionic-null-kernel GTest::gtest -fsanitize=fuzzer)
# The sanitizers' run-time libraries are in the program.
target_link_options(ionic PRIVATE "LINKER:-z,undefs")
add_test(NAME fuzz.cqe COMMAND fuzz-cqe -seed=1 -runs=3000 -len_control=0 -max_len=256)
