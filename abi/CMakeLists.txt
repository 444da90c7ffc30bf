# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
add_library(ionic-abi INTERFACE)
target_include_directories(ionic-abi INTERFACE "${CMAKE_CURRENT_SOURCE_DIR}")
