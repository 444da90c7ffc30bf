# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
add_library(example-support INTERFACE)
target_include_directories(example-support INTERFACE .)
target_link_libraries(example-support INTERFACE PkgConfig::IBVERBS)

add_executable(placement placement.cpp)
target_link_libraries(placement PRIVATE example-support ionic)

add_executable(relaxed-ordering relaxed_ordering.cpp)
target_link_libraries(relaxed-ordering PRIVATE example-support)
