# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Defines the target verbs-private, which has libibverbs' headers for providers; VERBS_PRIVATE_ABI, their number;
# and RDMA_CORE_RELEASE.

set(RDMA_CORE_SOURCE "" CACHE PATH "The source tree of the installed libibverbs")

pkg_check_modules(IBVERBS REQUIRED IMPORTED_TARGET GLOBAL libibverbs)
# libibverbs 1.14.44.0 is part of rdma-core 44.0.
string(REGEX REPLACE "^[0-9]+\\.[0-9]+\\.([0-9]+).*" "\\1" RDMA_CORE_RELEASE "${IBVERBS_VERSION}")

if(NOT EXISTS "${RDMA_CORE_SOURCE}/libibverbs/driver.h")
  message(FATAL_ERROR "A provider needs private headers that only rdma-core's source has. Get the source of release "
                      "${RDMA_CORE_RELEASE} (on Debian: apt source rdma-core) and pass -DRDMA_CORE_SOURCE=DIR")
endif()
file(READ "${RDMA_CORE_SOURCE}/CMakeLists.txt" project_text)
string(REGEX MATCH "set\\(PACKAGE_VERSION \"([0-9]+)" _ "${project_text}")
if(NOT CMAKE_MATCH_1 STREQUAL RDMA_CORE_RELEASE)
  message(FATAL_ERROR "RDMA_CORE_SOURCE is release ${CMAKE_MATCH_1} of rdma-core, but the installed libibverbs is from "
                      "release ${RDMA_CORE_RELEASE}. Their private calls may differ, so the two must match")
endif()
string(REGEX MATCH "set\\(IBVERBS_PABI_VERSION \"([0-9]+)" _ "${project_text}")
set(VERBS_PRIVATE_ABI "${CMAKE_MATCH_1}")

# What rdma-core's own build would have put in its include folder.
set(headers "${CMAKE_CURRENT_BINARY_DIR}/verbs-private")
file(MAKE_DIRECTORY "${headers}/infiniband" "${headers}/kernel-abi")
foreach(name cmd_ioctl.h driver.h kern-abi.h)
  file(CREATE_LINK "${RDMA_CORE_SOURCE}/libibverbs/${name}" "${headers}/infiniband/${name}" SYMBOLIC)
endforeach()
foreach(folder ccan util kernel-headers/rdma)
  cmake_path(GET folder FILENAME name)
  file(CREATE_LINK "${RDMA_CORE_SOURCE}/${folder}" "${headers}/${name}" SYMBOLIC)
endforeach()
file(CONFIGURE OUTPUT "${headers}/config.h" CONTENT [[
#define HAVE_BUILTIN_TYPES_COMPATIBLE_P 1
#define HAVE_ISBLANK 1
#define HAVE_STATEMENT_EXPR 1
#define HAVE_TYPEOF 1
#define IBVERBS_PABI_VERSION @VERBS_PRIVATE_ABI@
]])
execute_process(
  COMMAND "${Python3_EXECUTABLE}" "${RDMA_CORE_SOURCE}/buildlib/make_abi_structs.py"
          "${headers}/rdma/ib_user_verbs.h" "${headers}/kernel-abi/ib_user_verbs.h"
  COMMAND_ERROR_IS_FATAL ANY)

add_library(verbs-private INTERFACE)
target_include_directories(verbs-private SYSTEM INTERFACE "${headers}")

# Calls come and change, not always with a new private ABI number.
file(READ "${RDMA_CORE_SOURCE}/libibverbs/driver.h" declarations)
if(declarations MATCHES "ibv_cmd_get_context\\([^)]*ibv_fd_arr")
  target_compile_definitions(verbs-private INTERFACE CONTEXT_TAKES_FILES)
endif()
if(declarations MATCHES "ibv_cmd_query_port_speed")
  target_compile_definitions(verbs-private INTERFACE HAS_PORT_SPEED)
endif()
if(declarations MATCHES "ibv_cmd_reg_dmabuf_mr\\([^)]*ibv_command_buffer")
  target_compile_definitions(verbs-private INTERFACE DMABUF_TAKES_DRIVER_DATA)
endif()
