# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
find_package(CLI11 REQUIRED)
find_package(fmt REQUIRED)
find_package(nlohmann_json REQUIRED)
pkg_check_modules(NETLINK REQUIRED IMPORTED_TARGET libnl-route-3.0)

add_executable(ionicctl
  src/binding.cpp
  src/command_line.cpp
  src/doctor.cpp
  src/json.cpp
  src/library.cpp
  src/main.cpp
  src/modules.cpp
  src/network.cpp
  src/port.cpp
  src/selftest.cpp
  src/status.cpp
  src/system.cpp
  src/top.cpp)
target_link_libraries(ionicctl PRIVATE ionic-abi CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json PkgConfig::NETLINK)
# It only waits for the kernel, and builds several times faster this way.
target_compile_options(ionicctl PRIVATE -Og)

# ionicctl finds its helpers from its own path, which works both here and under any prefix.
file(RELATIVE_PATH helpers_from_bin "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBEXECDIR}/ionicctl")
set_property(SOURCE src/system.cpp PROPERTY COMPILE_DEFINITIONS HELPERS_FROM_BIN="${helpers_from_bin}")
set_property(SOURCE src/command_line.cpp PROPERTY COMPILE_DEFINITIONS VERSION="${PROJECT_VERSION}")
foreach(helper probe selftest)
  add_executable(ionicctl-${helper} helpers/${helper}.cpp)
  set_target_properties(ionicctl-${helper} PROPERTIES
    OUTPUT_NAME ${helper} RUNTIME_OUTPUT_DIRECTORY "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/${helpers_from_bin}")
  add_dependencies(ionicctl ionicctl-${helper})
endforeach()
target_link_libraries(ionicctl-probe PRIVATE PkgConfig::IBVERBS)
target_link_libraries(ionicctl-selftest PRIVATE ionic)

install(TARGETS ionicctl COMPONENT ionicctl)
install(TARGETS ionicctl-probe ionicctl-selftest DESTINATION "${CMAKE_INSTALL_LIBEXECDIR}/ionicctl" COMPONENT ionicctl)
install(FILES ionicctl.8 DESTINATION "${CMAKE_INSTALL_MANDIR}/man8" COMPONENT ionicctl)
install(FILES completion.bash DESTINATION "${CMAKE_INSTALL_DATADIR}/bash-completion/completions" RENAME ionicctl
        COMPONENT ionicctl)

if(IONIC_TESTS)
  add_subdirectory(tests)
endif()
