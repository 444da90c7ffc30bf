// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Drives QPs as GPU libraries do: it finds the direct verbs with dlvsym, supplies the rings' memory, builds WQEs
// by hand, rings the doorbells and reads the CQEs. On purpose it includes no header of libionic or of abi/.
// usage: own-queues SYMBOL_VERSION
#include <dlfcn.h>
#include <endian.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "verbs.hpp"

namespace {

struct DvContext {
    void* page;
    uint64_t* registers;
    uint8_t sq_type, rq_type, cq_type;
};

struct DvQueue {
    void* slots;
    size_t size;
    uint64_t doorbell;
    uint16_t mask;
    uint8_t depth_log2, stride_log2;
};

struct DvQp {
    DvQueue rq, sq;
};

struct Wqe {
    uint64_t position;
    uint8_t opcode, sges;
    uint16_t flags;
    uint32_t immediate;
    uint64_t remote;
    uint32_t rkey, length;
    union {
        uint64_t value;
        struct {
            uint64_t address;
            uint32_t length, key;
        } sge;
        uint8_t room[32];
    };
};

struct Cqe {
    uint32_t unused, msn, more[4], status, control;
};

constexpr uint32_t writes = 3000, burst = 20;

void require(bool holds, const char* what) {
    if (!holds) throw std::runtime_error(what);
}

class Library {
public:
    explicit Library(const char* version) : handle_(dlopen("libionic.so", RTLD_NOW)), version_(version) {
        require(handle_, "cannot open libionic.so");
    }

    template <class Result = int, class... Arguments>
    Result call(const std::string& name, Arguments... arguments) const {
        const bool original = name.starts_with("pd_set_");
        void* function = dlvsym(handle_, ("ionic_dv_" + name).c_str(), original ? "IONIC_1.0" : version_);
        require(function, name.c_str());
        return reinterpret_cast<Result (*)(Arguments...)>(function)(arguments...);
    }

private:
    void* handle_;
    const char* version_;
};

// One QP with its own CQ, on one pipeline, in memory from this program.
struct Channel {
    Channel(const Library& library, ibv_pd* pd, uint8_t pipeline) {
        ibv_parent_domain_init_attr domain{
            .pd = pd,
            .comp_mask = IBV_PARENT_DOMAIN_INIT_ATTR_ALLOCATORS | IBV_PARENT_DOMAIN_INIT_ATTR_PD_CONTEXT,
            .alloc =
                [](ibv_pd*, void* last, size_t size, size_t alignment, uint64_t tag) {
                    return static_cast<void**>(last)[tag & 3] = std::aligned_alloc(alignment, size);
                },
            .free = [](ibv_pd*, void*, void* ring, uint64_t) { std::free(ring); },
            .pd_context = static_cast<void*>(allocated)};
        parent = verbs::own(ibv_alloc_parent_domain(pd->context, &domain), "ibv_alloc_parent_domain");
        require(!library.call("pd_set_sqcmb", parent.get(), false, false, false) &&
                    !library.call("pd_set_rqcmb", parent.get(), false, false, false) &&
                    !library.call("pd_set_udma_mask", parent.get(), uint8_t(1 << pipeline)),
                "placing the queues");
        ibv_cq_init_attr_ex wanted{.cqe = 32, .comp_mask = IBV_CQ_INIT_ATTR_MASK_PD, .parent_domain = parent.get()};
        cq = verbs::own(ibv_cq_ex_to_cq(ibv_create_cq_ex(pd->context, &wanted)), "ibv_create_cq_ex");
        ibv_qp_init_attr attributes{
            .send_cq = cq.get(), .recv_cq = cq.get(), .cap = {32, 1, 1, 1, 32}, .qp_type = IBV_QPT_RC};
        qp = verbs::own(ibv_create_qp(parent.get(), &attributes), "ibv_create_qp");

        require(library.call<uint8_t>("qp_get_udma_idx", qp.get()) == pipeline &&
                    library.call<uint8_t>("cq_get_udma_mask", cq.get()) == 1 << pipeline &&
                    library.call("get_cq", &completions, cq.get(), uint8_t(!pipeline)) == EINVAL,
                "the queues are on the wrong pipeline");
        require(!library.call("get_ctx", &device, pd->context) && !library.call("get_qp", &rings, qp.get()) &&
                    !library.call("get_cq", &completions, cq.get(), pipeline),
                "finding the rings");
        require(completions.slots == allocated[1] && rings.sq.slots == allocated[2] && rings.rq.slots == allocated[3] &&
                    rings.sq.stride_log2 == 6 && rings.sq.doorbell == uint64_t{qp->qp_num} << 24,
                "the rings are not the ones that were supplied");
    }

    // Each lane of a GPU uses its own copy of the registers.
    void ring(uint8_t type, const DvQueue& queue, uint32_t position) const {
        std::atomic_ref(device.registers[type + position % 64 * 8])
            .store(htole64(queue.doorbell | (position & queue.mask)), std::memory_order_release);
    }

    // Slots are not cleared between uses, and the flags come last.
    void write(uint32_t position, const verbs::Region& source, const verbs::Region& target) const {
        Wqe& wqe = static_cast<Wqe*>(rings.sq.slots)[position & rings.sq.mask];
        const bool inlined = position % 3 == 0, signalled = position % 4 == 3,
                   first_lap = !(position & (rings.sq.mask + 1));
        const size_t offset = sizeof(uint64_t) * position;
        wqe.position = htole64(position);
        wqe.opcode = 0x21;
        wqe.sges = !inlined;
        wqe.remote = htobe64(target.address(offset));
        wqe.rkey = htobe32(target.mr->rkey);
        wqe.length = htobe32(sizeof wqe.value);
        if (inlined)
            std::memcpy(&wqe.value, &source[offset], sizeof wqe.value);
        else
            wqe.sge = {htobe64(source.address(offset)), wqe.length, htobe32(source.mr->lkey)};
        std::atomic_ref(wqe.flags).store(htobe16(inlined * 4 | signalled * 8 | first_lap * 16),
                                         std::memory_order_release);
    }

    // Message numbers count from the first request, and do not wrap with the ring.
    void wait_for(uint32_t messages) {
        for (uint32_t done = 0; done != messages;) {
            Cqe& cqe = static_cast<Cqe*>(completions.slots)[consumed & completions.mask];
            const uint32_t control = be32toh(std::atomic_ref(cqe.control).load(std::memory_order_acquire));
            if (bool(control & 1) == bool(consumed & (completions.mask + 1))) continue;
            require((control & ~1U) == (qp->qp_num << 8 | 2 << 5), "a CQE is not this QP's good MSN");
            done = be32toh(cqe.msn);
            if (++consumed % 100 == 0) ring(device.cq_type, completions, consumed);
        }
    }

    void* allocated[4]{};  // by the low bits of the allocator's tag
    verbs::Owner<ibv_pd> parent;
    verbs::Owner<ibv_cq> cq;
    verbs::Owner<ibv_qp> qp;
    DvContext device{};
    DvQp rings{};
    DvQueue completions{};
    uint32_t consumed = 0;
};

}  // namespace

int main(int argc, char** argv) try {
    require(argc == 2, "usage: own-queues SYMBOL_VERSION");
    const Library library(argv[1]);
    const auto near = verbs::open_device("ionic_0"), far = verbs::open_device("ionic_1");
    const auto near_pd = verbs::own(ibv_alloc_pd(near.get()), "ibv_alloc_pd"),
               far_pd = verbs::own(ibv_alloc_pd(far.get()), "ibv_alloc_pd");
    for (uint8_t pipeline = 0; pipeline < 2; ++pipeline) {
        const verbs::Region source(near_pd.get(), writes * sizeof(uint64_t)), target(far_pd.get(), source.size());
        for (size_t i = 0; i < source.size(); ++i) source[i] = 1 + i % 251;
        Channel sender(library, near_pd.get(), pipeline);
        const Channel receiver(library, far_pd.get(), pipeline);
        verbs::connect(sender.qp.get(), verbs::address_of(receiver.qp.get()));
        verbs::connect(receiver.qp.get(), verbs::address_of(sender.qp.get()));

        for (uint32_t position = 0; position < writes;) {
            sender.write(position, source, target);
            if (++position % 4 == 0) sender.ring(sender.device.sq_type, sender.rings.sq, position);
            if (position % burst == 0) sender.wait_for(position);
        }
        require(!std::memcmp(source.data(), target.data(), source.size()), "the data differs");
        std::printf("pipeline %u: %u writes arrived\n", pipeline, writes);
    }
} catch (const std::exception& error) {
    std::fprintf(stderr, "own-queues: %s\n", error.what());
    return 1;
}
