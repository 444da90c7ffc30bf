// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The guest as the fault tests see it: the model's counts, the driver's files, and what is in use.
#pragma once

#include <algorithm>
#include <filesystem>
#include <random>

#include "../verbs/support.hpp"

namespace tests {

using Counts = std::map<std::string, int64_t>;

// A number from the environment.
unsigned setting(const char* name, unsigned otherwise);

// Throws if the condition does not come true: that is what the tests call a hang.
void await(const std::string& what, const std::function<bool()>& condition);

std::string read_line(const std::filesystem::path& file);
// Returns an errno.
int write_line(const std::filesystem::path& file, const std::string& line);

// The number at a JSON pointer in the model's status, such as "/wire/lost".
int64_t model_count(const std::string& pointer);

// ib_core destroys a running process's queues a moment before it takes the doorbells away.
void forgive_late_doorbells();

class Nic {
public:
    explicit Nic(unsigned number);

    // A command to the model, in which "#" stands for the NIC's number.
    void tell(std::string words) const;
    [[nodiscard]] int64_t count(const std::string& pointer) const;

    [[nodiscard]] std::string device() const { return "ionic_" + std::to_string(number); }
    [[nodiscard]] std::string attribute(const std::string& name) const;
    // The driver has set the function up, as far as the GSI QP, since it last failed.
    [[nodiscard]] bool runs() const;
    // Its RDMA device can also be opened, and has an active port and its address.
    [[nodiscard]] bool works() const;
    [[nodiscard]] bool masters_the_bus() const;

    // These return an errno.
    [[nodiscard]] int bind() const;
    [[nodiscard]] int set_mtu(int mtu) const;
    void unbind() const;
    void reset_function() const;
    // Gives the netdev what load-driver does. Returns whether all of it took.
    [[nodiscard]] bool configure() const;

    unsigned number;
    std::filesystem::path function;
};

inline constexpr int usual_mtu = 4200;

// Waits until both NICs work, and Ethernet frames cross the wire both ways.
void await_health();

// The context gets a fatal event.
void await_fatal_event(ibv_context* context);

// Everything that is counted exactly: the model's objects, the driver's pools, pinned pages, interrupts, I/O mappings.
Counts ledger();
void await_ledger(const Counts& expected);

// What the kernel holds that it could not give back on request. Unlike the ledger, it moves a little by itself.
class KernelMemory {
public:
    // Fails if it has grown as by one object or page in each of 200 rounds. Returns the growth in KiB.
    [[nodiscard]] int64_t expect_no_leak() const;

private:
    static Counts slab_objects();
    static int64_t held_kib();

    Counts objects_ = slab_objects();
    int64_t kib_ = held_kib();
};

// Shortens the driver's timeouts and the kernel's wait for a lost ARP reply. Afterwards, all must be as it was.
class FaultTest : public testing::Test {
protected:
    void SetUp() override;
    void TearDown() override;
    static void hurry();

    unsigned pick(unsigned least, unsigned most) { return least + random() % (most - least + 1); }

    const unsigned seed = setting("FAULT_SEED", 1);
    std::mt19937 random{seed};
    const std::array<Nic, 2> nics{Nic(0), Nic(1)};
    const Nic& nic = nics[0];
    Counts idle;
};

}  // namespace tests
