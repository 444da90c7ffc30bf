# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# It loads the provider that it is told to, so it must not link ours.
add_executable(ionic-cost cost.cpp)
target_link_libraries(ionic-cost PRIVATE ionic-null-kernel ${CMAKE_DL_LIBS})
target_compile_options(ionic-cost PRIVATE -O2)
add_dependencies(ionic-cost ionic)

add_executable(ionic-api-cost api_cost.cpp)
target_link_libraries(ionic-api-cost PRIVATE ionic-null-kernel ionic)
target_compile_options(ionic-api-cost PRIVATE -O2)
