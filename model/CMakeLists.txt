# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
pkg_check_modules(MODEL_LIBS REQUIRED IMPORTED_TARGET libisal libpcap)

add_library(model STATIC
  base/scheduler.cpp
  command_line.cpp
  control.cpp
  ethernet/filters.cpp
  ethernet/lif.cpp
  ethernet/link.cpp
  ethernet/queue.cpp
  ethernet/traffic.cpp
  io/event_loop.cpp
  io/socket.cpp
  io/stream.cpp
  pci/address_space.cpp
  pci/chip.cpp
  pci/command_gate.cpp
  pci/config_space.cpp
  pci/faults.cpp
  pci/firmware.cpp
  pci/identity.cpp
  pci/interrupt.cpp
  pci/nic.cpp
  rdma/admin.cpp
  rdma/admin_qp.cpp
  rdma/admin_queue.cpp
  rdma/completion_queue.cpp
  rdma/engine.cpp
  rdma/keys.cpp
  rdma/page_map.cpp
  rdma/queue_pair.cpp
  rdma/work_queue.cpp
  rdma/wqe.cpp
  roce/datagram.cpp
  roce/held_writes.cpp
  roce/packet.cpp
  roce/path.cpp
  roce/requester.cpp
  roce/responder.cpp
  roce/transport.cpp
  vfio/guest_memory.cpp
  vfio/session.cpp
  wire/attachments.cpp
  wire/wire.cpp)
target_include_directories(model PUBLIC .)
# The guest chooses most indices, so the standard library checks them too.
target_compile_definitions(model PUBLIC IONIC_MODEL_VERSION="${PROJECT_VERSION}" _GLIBCXX_ASSERTIONS)
target_compile_options(model PRIVATE -O2)
target_link_libraries(model PUBLIC ionic-abi PkgConfig::MODEL_LIBS PRIVATE CLI11::CLI11 nlohmann_json::nlohmann_json)

add_executable(ionic-model main.cpp)
target_link_libraries(ionic-model PRIVATE model)
install(TARGETS ionic-model)

if(IONIC_TESTS)
  find_package(rapidcheck REQUIRED)
  add_executable(model-tests
    tests/firmware_test.cpp
    tests/rig.cpp
    tests/strictness_test.cpp
    tests/transport_test.cpp
    tests/vfio_test.cpp
    tests/wire_test.cpp)
  target_link_libraries(model-tests PRIVATE model GTest::gtest_main rapidcheck nlohmann_json::nlohmann_json)
  target_compile_options(model-tests PRIVATE -O1)
  gtest_discover_tests(model-tests DISCOVERY_MODE PRE_TEST PROPERTIES ENVIRONMENT "RC_PARAMS=seed=1")
endif()
if(IONIC_FUZZ)
  add_subdirectory(fuzz)
endif()
