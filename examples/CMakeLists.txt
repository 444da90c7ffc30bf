# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
add_library(example-support INTERFACE)
target_include_directories(example-support INTERFACE .)
target_link_libraries(example-support INTERFACE PkgConfig::IBVERBS)

foreach(source fill inline_write own_queues placement relaxed_ordering)
  string(REPLACE _ - program ${source})
  add_executable(${program} ${source}.cpp)
  target_link_libraries(${program} PRIVATE example-support)
endforeach()
# The other two find libionic at run time.
foreach(program fill inline-write placement)
  target_link_libraries(${program} PRIVATE ionic)
endforeach()
