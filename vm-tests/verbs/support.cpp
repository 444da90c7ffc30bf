// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#include "support.hpp"

#include <fcntl.h>
#include <infiniband/ionic_dv.h>
#include <linux/udmabuf.h>
#include <poll.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <cstdio>
#include <nlohmann/json.hpp>

namespace tests {
namespace {

using nlohmann::json;

// The port that `modelctl` uses; starting that program for each question would be slow.
json ask(const std::string& words) {
    const std::unique_ptr<std::FILE, int (*)(std::FILE*)> port(std::fopen("/run/vm/model", "r+"), std::fclose);
    verbs::check(port ? 0 : errno, "/run/vm/model");
    verbs::check(dprintf(fileno(port.get()), "%s\n", words.c_str()) < 0 ? errno : 0, words);
    std::string line;
    for (int letter = 0; (letter = std::fgetc(port.get())) != EOF && letter != '\n';) line += char(letter);
    json answer = json::parse(line);
    if (answer.contains("error")) throw std::runtime_error(words + ": " + line);
    return answer;
}

Place place_of(const json& queue) {
    if (queue["memory"] == "host") return Place::host;
    EXPECT_NE(queue["express_wqes"] > 0, queue["plain_wqes"] > 0) << "one kind of doorbell only: " << queue;
    return queue["express_wqes"] > 0 ? Place::express : Place::cmb;
}

bool readable(int fd, std::chrono::milliseconds patience) {
    pollfd wanted{fd, POLLIN};
    return poll(&wanted, 1, int(patience.count())) == 1;
}

Owner<ibv_pd> make_parent(ibv_pd* pd, ibv_td* td) {
    ibv_parent_domain_init_attr attributes{.pd = pd, .td = td};
    return own(ibv_alloc_parent_domain(pd->context, &attributes), "ibv_alloc_parent_domain");
}

Owner<ibv_td> make_td(ibv_context* context) {
    ibv_td_init_attr attributes{};
    return own(ibv_alloc_td(context, &attributes), "ibv_alloc_td");
}

Shape on_nic(unsigned nic, Shape shape) {
    shape.nic = nic;
    return shape;
}

// Every test must leave the device as it found it.
class LeakCheck : public testing::EmptyTestEventListener {
    void OnTestStart(const testing::TestInfo&) override { before_ = model::objects(); }
    void OnTestEnd(const testing::TestInfo&) override { EXPECT_EQ(model::objects(), before_); }

    std::string before_;
};

}  // namespace

std::ostream& operator<<(std::ostream& out, Place place) {
    return out << std::array{"host", "cmb", "express"}[size_t(place)];
}

model::Qp model::qp(ibv_qp* qp) {
    const std::string device = ibv_get_device_name(qp->context->device);
    const json found = ask("qp " + device.substr(device.find('_') + 1) + " " + std::to_string(qp->qp_num));
    return {found["pipeline"], place_of(found["sq"]), place_of(found["rq"]), found["rate_limit"]};
}

uint64_t model::counter(unsigned nic, const std::string& name) {
    return ask("status")["nics"][nic]["counters"].at(name);
}

uint64_t model::page_table_entries(unsigned nic) {
    return ask("status")["nics"][nic]["objects"].at("page_table_entries");
}

std::string model::objects() {
    const json status = ask("status");
    std::string all;
    for (const json& nic : status["nics"]) all += nic["objects"].dump();
    return all;
}

std::string model::command(const std::string& words) { return ask(words).dump(); }

bool on_our_driver() { return access("/sys/module/ionic_rdma_pci", F_OK) == 0; }

void scribble(std::span<uint8_t> bytes, unsigned seed) {
    uint64_t state = seed + 1;
    for (size_t at = 0; at < bytes.size(); at += sizeof state) {
        state = state * 6364136223846793005 + 1442695040888963407;
        const uint64_t word = (state ^ state >> 29) | 0x0101010101010101;
        if (bytes.size() - at >= sizeof word)
            std::memcpy(&bytes[at], &word, sizeof word);
        else
            std::memcpy(&bytes[at], &word, bytes.size() - at);
    }
}

bool all_zero(std::span<const uint8_t> bytes) {
    return bytes.empty() || (bytes[0] == 0 && std::ranges::equal(bytes.subspan(1), bytes.first(bytes.size() - 1)));
}

DmaBuf::DmaBuf(size_t size) : DmaBuf(size, memfd_create("dma-buf", MFD_ALLOW_SEALING)) {}

DmaBuf::DmaBuf(size_t size, int file) : Pages(size, MAP_SHARED, file) {
    const int exporter = open("/dev/udmabuf", O_RDWR);
    udmabuf_create request{.memfd = uint32_t(file), .size = size};
    fd = ftruncate(file, off_t(size)) || fcntl(file, F_ADD_SEALS, F_SEAL_SHRINK)
             ? -1
             : ioctl(exporter, UDMABUF_CREATE, &request);
    verbs::check(fd < 0 ? errno : 0, "udmabuf");
    close(exporter);
    close(file);
}

Side::Side(const Shape& shape)
    : shape(shape),
      context(verbs::open_device("ionic_" + std::to_string(shape.nic))),
      base_pd(own(ibv_alloc_pd(context.get()), "ibv_alloc_pd")),
      td(shape.thread_domain ? make_td(context.get()) : nullptr),
      parent(td ? make_parent(base_pd.get(), td.get()) : nullptr),
      pd(parent ? parent.get() : base_pd.get()),
      memory(pd, shape.memory, verbs::full_access | IBV_ACCESS_MW_BIND),
      channel(own(ibv_create_comp_channel(context.get()), "ibv_create_comp_channel")) {
    ibv_cq_init_attr_ex attributes{.cqe = 2 * (shape.cap.max_send_wr + shape.cap.max_recv_wr),
                                   .channel = channel.get(),
                                   .wc_flags = shape.wc_flags,
                                   .comp_mask = parent ? uint32_t{IBV_CQ_INIT_ATTR_MASK_PD} : 0,
                                   .parent_domain = parent.get()};
    cq_ex = ibv_create_cq_ex(context.get(), &attributes);
    cq = own(ibv_cq_ex_to_cq(cq_ex), "ibv_create_cq_ex");
    place(shape.sq, shape.rq, true);
    qp = make_qp(qp_attributes());
}

ibv_qp_init_attr_ex Side::qp_attributes() const {
    return {.send_cq = cq.get(),
            .recv_cq = cq.get(),
            .cap = shape.cap,
            .qp_type = shape.type,
            .comp_mask = IBV_QP_INIT_ATTR_PD | (shape.send_ops ? uint32_t{IBV_QP_INIT_ATTR_SEND_OPS_FLAGS} : 0),
            .pd = pd,
            .send_ops_flags = shape.send_ops};
}

Owner<ibv_qp> Side::make_qp(ibv_qp_init_attr_ex attributes) const {
    return own(ibv_create_qp_ex(context.get(), &attributes), "ibv_create_qp_ex");
}

void Side::place(Place sq, Place rq, bool require) const {
    verbs::check(ionic_dv_pd_set_sqcmb(pd, sq != Place::host, sq == Place::express, require), "set_sqcmb");
    verbs::check(ionic_dv_pd_set_rqcmb(pd, rq != Place::host, rq == Place::express, require), "set_rqcmb");
}

void Side::move_to(ibv_qp_state state) const {
    ibv_qp_attr attributes{.qp_state = state};
    verbs::check(ibv_modify_qp(qp.get(), &attributes, IBV_QP_STATE), "ibv_modify_qp");
}

ibv_qp_state Side::state() const {
    ibv_qp_attr attributes{};
    ibv_qp_init_attr initial{};
    verbs::check(ibv_query_qp(qp.get(), &attributes, IBV_QP_STATE, &initial), "ibv_query_qp");
    return attributes.qp_state;
}

void Side::receive(size_t offset, size_t length, uint64_t id) const {
    verbs::post_receive(qp.get(), memory.sge(offset, length), id);
}

bool Side::notified(std::chrono::milliseconds patience) const {
    ibv_cq* source = nullptr;
    void* cookie = nullptr;
    if (!readable(channel->fd, patience) || ibv_get_cq_event(channel.get(), &source, &cookie)) return false;
    ibv_ack_cq_events(source, 1);
    return true;
}

std::optional<ibv_event_type> Side::event(std::chrono::milliseconds patience) const {
    ibv_async_event event{};
    if (!readable(context->async_fd, patience) || ibv_get_async_event(context.get(), &event)) return std::nullopt;
    ibv_ack_async_event(&event);
    return event.event_type;
}

Request::Request(ibv_wr_opcode operation, const Side& near, const Side& far, size_t offset, size_t length, uint64_t id)
    : ibv_send_wr{.wr_id = id,
                  .sg_list = &sge,
                  .num_sge = length > 0,
                  .opcode = operation,
                  .send_flags = IBV_SEND_SIGNALED},
      qp(near.qp.get()),
      sge(near.memory.sge(offset, length)) {
    if (operation == IBV_WR_ATOMIC_CMP_AND_SWP || operation == IBV_WR_ATOMIC_FETCH_AND_ADD)
        wr.atomic = {.remote_addr = far.memory.address(offset), .rkey = far.memory.mr->rkey};
    else
        wr.rdma = {far.memory.address(offset), far.memory.mr->rkey};
}

Pair::Pair(Shape shape, const verbs::Tuning& tuning) : near(on_nic(0, shape)), far(on_nic(1, shape)) {
    connect(tuning);
}

void Pair::connect(const verbs::Tuning& tuning) const {
    for (const auto& [side, peer] : {std::pair{&near, &far}, {&far, &near}}) {
        if (side->shape.type == IBV_QPT_UD)
            verbs::activate(side->qp.get(), qkey);
        else
            verbs::connect(side->qp.get(), verbs::address_of(peer->qp.get(), tuning.gid_index), tuning);
    }
}

ibv_wc_status Pair::run(const Request& request) const {
    request.post();
    const ibv_wc done = near.completion();
    EXPECT_EQ(done.wr_id, request.wr_id);
    return done.status;
}

void Pair::expect_traffic(size_t length) const {
    static unsigned round = 0;
    scribble(near.memory.first(length), ++round);
    far.receive(0, length, round);
    ASSERT_EQ(run(request(IBV_WR_SEND, 0, length, round)), IBV_WC_SUCCESS);
    const ibv_wc arrival = far.success();
    EXPECT_EQ(arrival.wr_id, round);
    EXPECT_EQ(arrival.byte_len, length);
    EXPECT_TRUE(std::ranges::equal(near.memory.first(length), far.memory.first(length)));
}

}  // namespace tests

int main(int argc, char** argv) {
    testing::InitGoogleTest(&argc, argv);
    testing::UnitTest::GetInstance()->listeners().Append(new tests::LeakCheck);
    return RUN_ALL_TESTS();
}
