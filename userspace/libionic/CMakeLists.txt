# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
include(cmake/VerbsPrivate.cmake)

add_library(ionic-glue OBJECT src/glue.c)
set_target_properties(ionic-glue PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_libraries(ionic-glue PRIVATE ionic-abi verbs-private PkgConfig::IBVERBS)

add_library(ionic SHARED
  src/adoption.cpp
  src/batch_verbs.cpp
  src/cmb.cpp
  src/context.cpp
  src/cq.cpp
  src/direct_verbs.cpp
  src/domain.cpp
  src/events.cpp
  src/loss.cpp
  src/membership.cpp
  src/poll_verbs.cpp
  src/post_verbs.cpp
  src/qp.cpp
  src/srq.cpp
  src/threads.cpp
  src/trouble.cpp
  src/work_queue.cpp)
target_include_directories(ionic PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>"
                                        "$<INSTALL_INTERFACE:${IBVERBS_INCLUDE_DIRS}>")
target_link_libraries(ionic PUBLIC "$<BUILD_INTERFACE:ionic-abi;PkgConfig::IBVERBS>"
                                   "$<INSTALL_INTERFACE:${IBVERBS_LINK_LIBRARIES}>"
                            PRIVATE ionic-glue)
target_compile_features(ionic INTERFACE cxx_std_20)
# Without exceptions the code needs nothing from libstdc++. Jump tables and vectorised field stores slow a post down.
target_compile_options(ionic PRIVATE
  -fno-exceptions -fno-rtti -fno-semantic-interposition -fno-strict-aliasing -fno-jump-tables -fno-tree-vectorize)
set(version_script "${CMAKE_CURRENT_SOURCE_DIR}/src/libionic.map")
target_link_options(ionic PRIVATE "LINKER:--version-script=${version_script}" "LINKER:--as-needed,-z,defs,-z,nodelete,-Bsymbolic-functions")
# As in rdma-core, the file's name gives the release that it fits. Its 1.1 puts it ahead of rdma-core's 1.0 in ldconfig.
set_target_properties(ionic PROPERTIES SOVERSION 1 VERSION "1.1.${RDMA_CORE_RELEASE}.0" LINK_DEPENDS "${version_script}")

# The name under which libibverbs looks for a provider.
set(provider_name "libionic-rdmav${VERBS_PRIVATE_ABI}.so")
add_custom_command(TARGET ionic POST_BUILD
  COMMAND "${CMAKE_COMMAND}" -E create_symlink "$<TARGET_SONAME_FILE_NAME:ionic>"
          "$<TARGET_FILE_DIR:ionic>/${provider_name}"
  VERBATIM)

include(cmake/Install.cmake)

if(IONIC_TESTS OR IONIC_LIBRARY_TESTS)
  add_library(ionic-null-kernel OBJECT null_kernel/null_kernel.cpp)
  target_include_directories(ionic-null-kernel PUBLIC null_kernel)
  target_link_libraries(ionic-null-kernel PUBLIC ionic-abi PkgConfig::IBVERBS)
  target_link_options(ionic-null-kernel INTERFACE -rdynamic)
  # ThreadSanitizer sees neither a real kernel nor a real device's DMA.
  target_compile_options(ionic-null-kernel PRIVATE -fno-sanitize=thread)
  add_subdirectory(tests)
endif()
if(IONIC_FUZZ)
  add_subdirectory(fuzz)
endif()
