// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "context.hpp"

#include <algorithm>
#include <bit>
#include <cstdio>

#include "clock.hpp"
#include "threads.hpp"

using namespace ionic;

namespace {

// What the speculative formats can hold.
constexpr uint8_t max_speculative_sges = 16;
// No driver's limits need more, and it keeps every size small.
constexpr uint8_t max_stride_log2 = 12;

const char* objection_to(const ionic_ctx_resp& device) {
    if (device.version < 1 || device.version > 2) return "its RDMA interface is neither version 1 nor version 2";
    if (device.version == 1 && device.qp_opcodes < IONIC_V1_OPCODES) return "it lacks some work request opcodes";
    if (device.udma_count < 1 || device.udma_count > IONIC_MAX_UDMAS) return "it has neither one nor two pipelines";
    const size_t last_register = std::max({device.sq_qtype, device.rq_qtype, device.cq_qtype});
    if (device.dbell_offset % page_size() + (last_register + 1) * sizeof(uint64_t) > page_size())
        return "its doorbells do not fit their page";
    return nullptr;
}

}  // namespace

const size_t ionic_context_size = sizeof(Context);

int ionic_open_context(ibv_context* context, const ionic_ctx_resp* device) {
    if (const char* objection = objection_to(*device)) {
        std::fprintf(stderr, "libionic: cannot use %s: %s\n", context->device->name, objection);
        return EINVAL;
    }
    const size_t page = page_size();
    Mapping doorbells = map(page, PROT_WRITE, MAP_SHARED, context->cmd_fd, device->dbell_offset / page * page);
    if (!doorbells) return errno;
    Context& opened = *new (&Context::of(context)) Context{*device, std::move(doorbells), {}, registration_of(context)};
    // Without the page there are no timestamps, and all else works.
    if (device->phc_offset) opened.clock_page = map(page, PROT_READ, MAP_SHARED, context->cmd_fd, device->phc_offset);
    if (device->max_spec > max_speculative_sges) opened.device.max_spec = 0;
    opened.device.max_stride = std::min(device->max_stride, max_stride_log2);

    prepare_thread_barrier();
    return 0;
}

void ionic_close_context(ibv_context* context) { std::destroy_at(&Context::of(context)); }

int ionic_query_device(ibv_context* context, const ibv_query_device_ex_input* input, ibv_device_attr_ex* attr,
                       size_t size) {
    if (const int error = glue_query_device(context, input, attr, size)) return error;
    auto& firmware = attr->orig_attr.fw_ver;
    if (ibv_read_sysfs_file(context->device->ibdev_path, "fw_ver", firmware, sizeof firmware) < 0) firmware[0] = '\0';

    if (size >= offsetof(ibv_device_attr_ex, hca_core_clock) + sizeof attr->hca_core_clock) {
        const ionic_clock_page* page = Context::of(context).clock();
        const Clock clock = page ? Clock(*page) : Clock();
        attr->completion_timestamp_mask = clock.mask();
        attr->hca_core_clock = clock.kilohertz();
    }
    return 0;
}
