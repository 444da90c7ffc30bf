// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// A host whose NIC has one of everything, and whose every step the input chooses.
#pragma once

#include "input.hpp"
#include "roce/path.hpp"
#include "tests/rig.hpp"

namespace ionic::model::fuzz {

// Ends the run as a finding.
inline void check(bool holds, const char* promise) {
    if (!holds) throw std::logic_error(promise);
}

// What the two ends of a connection agree on.
struct Shape {
    explicit Shape(Input& input);

    ionic_qp_type type;
    uint8_t stride_log2;
    uint32_t flags, psn;
    bool shared_receives, tiny_cq;
};

class Host {
public:
    // Bus addresses beside the Driver's own. No key of the QP's domain covers `secret`.
    static constexpr uint64_t commands = 0x80000, answers = 0x81000, results = 0x82000, page_table = 0x83000,
                              headers = 0x84000, tiny_cqes = 0x85000, spare_ring = 0x88000, ethernet = 0x90000,
                              secret = Driver::data - page_size;
    static constexpr uint32_t paged_key = 0x201, fast_key = 0x301, window1_key = 0x401, window2_key = 0x501,
                              secret_key = 0x601;
    static constexpr uint32_t command_queue = 9, answer_cq = 2, address_handle = 1;
    static constexpr uint32_t depth_log2 = 3, slots = 1 << depth_log2, mtu = 1024;

    Host(Input& input, const Shape& shape, Driver& driver, const Driver& peer);

    // admin.cpp
    void admin_command();
    void device_command();
    void change_qp();
    void upset_firmware(Options& options);
    // requests.cpp
    void post_send();
    void post_receive();
    void post_ethernet(ionic_queue_type type);
    void poll();

    // Values that have a chance of being accepted.
    uint32_t some_key();
    uint64_t some_address();
    uint32_t some_length();
    Path path_to_peer(uint8_t profile);

    void check_secret();

private:
    static uint64_t header_of(uint8_t profile) { return headers + 128 * profile; }
    static uint32_t header_size(uint8_t profile);
    static uint64_t ethernet_ring(uint8_t type) { return ethernet + 4 * page_size * type; }
    static ionic_cmd ethernet_queue(uint8_t type);

    template <class T>
    void put(uint64_t address, const T& object) {
        store(driver_.at(address, sizeof object), 0, object);
    }
    void write_headers(const Driver& peer);
    void set_up_ethernet();
    void set_up_keys();
    void set_up_queues();

    uint32_t some_id();
    uint16_t some_access();
    ionic_page_map some_ring();
    ionic_admin_modify_qp some_change();
    ionic_cmd some_device_command();
    template <class Command>
    void submit(uint8_t opcode, const Command& command);
    // Returns false if the command was refused.
    bool submit_bytes(uint8_t opcode, Bytes payload);

    [[nodiscard]] uint32_t page() const { return shape_.flags & IONIC_QP_PRIVILEGED ? 0 : Driver::page; }
    uint32_t write_list(WritableBytes slot);
    void write_body(WritableBytes slot, ionic_v1_opcode opcode);

    template <class Descriptor>
    void announce(ionic_queue_type type, const Descriptor& descriptor) {
        constexpr uint32_t queue = 16;
        constexpr std::array doorbells{QueueType::admin, QueueType::notify, QueueType::rx, QueueType::tx};
        put(ethernet_ring(type) + descriptors_[type]++ % slots * sizeof descriptor, descriptor);
        driver_.ring(doorbells[type], queue, descriptors_[type] % slots, 0);
    }

    Input& input_;
    const Shape& shape_;
    Driver& driver_;
    uint32_t command_slots_ = 0, answers_read_ = 0, sends_ = 0, receives_ = 0;
    std::array<uint32_t, IONIC_QTYPE_COUNT> descriptors_{};
    bool in_step_ = true;  // the device and this host agree on where each command starts
};

// Two such hosts, connected.
struct Scene : Rig {
    explicit Scene(Input& input);

    // Lets the NICs work for a while. A request may be retried for ever, so there is no waiting for the end.
    void run();

    Input& input;
    Shape shape;
    Host here, there;
};

}  // namespace ionic::model::fuzz
