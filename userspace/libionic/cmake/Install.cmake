# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Installs the library, its headers and manual, and the files by which libibverbs, pkg-config and CMake find it.
include(CMakePackageConfigHelpers)

install(TARGETS ionic EXPORT ionic INCLUDES DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(DIRECTORY include/ TYPE INCLUDE)
# The inline data path includes these from its own folder.
foreach(header ionic-fields.hpp ionic-layout.h ionic-queues.h ionic-regs.h)
  install(FILES "${PROJECT_SOURCE_DIR}/abi/${header}" DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}/ionic/detail")
endforeach()
foreach(section 3 7)
  install(DIRECTORY man/ DESTINATION "${CMAKE_INSTALL_MANDIR}/man${section}" FILES_MATCHING PATTERN "*.${section}")
endforeach()

set(staging "${CMAKE_CURRENT_BINARY_DIR}/install")
write_basic_package_version_file("${staging}/ionic-config-version.cmake" COMPATIBILITY SameMajorVersion)
install(EXPORT ionic NAMESPACE ionic:: FILE ionic-config.cmake DESTINATION "${CMAKE_INSTALL_LIBDIR}/cmake/ionic")
install(FILES "${staging}/ionic-config-version.cmake" DESTINATION "${CMAKE_INSTALL_LIBDIR}/cmake/ionic")

configure_file(cmake/WritePaths.cmake.in "${staging}/WritePaths.cmake" @ONLY)
file(CREATE_LINK ../libionic.so.1 "${staging}/${provider_name}" SYMBOLIC)
install(SCRIPT "${staging}/WritePaths.cmake")
install(FILES "${staging}/${provider_name}" "${staging}/ionic-rdma.driver" DESTINATION "${CMAKE_INSTALL_LIBDIR}/libibverbs")
install(FILES "${staging}/libionic.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
