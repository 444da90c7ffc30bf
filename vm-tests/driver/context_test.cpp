// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Contexts: the sizes of their driver data, what they may map, and the events that they get.
#include <fcntl.h>
#include <poll.h>
#include <sys/timex.h>

#include <cstring>
#include <ranges>

#include "fixture.hpp"
#include "ionic-clock.h"

namespace {

using Contexts = DriverTest;
using raw::page;

int get_context(std::span<std::byte> response, const ionic_ctx_req& request = {}, const raw::File& file = {}) {
    const int error = file.send(IB_USER_VERBS_CMD_GET_CONTEXT, raw::File::join(uint64_t{}, request), response);
    if (!error) close(int(reinterpret_cast<const ib_uverbs_get_context_resp*>(response.data())->async_fd));
    return error;
}

TEST_F(Contexts, TheResponseFitsOlderAndNewerProviders) {
    constexpr size_t core = sizeof(ib_uverbs_get_context_resp), older = 32, newer = 56;
    alignas(uint64_t) std::array<std::byte, 80> buffer{};
    const auto untouched_from = [&] { return std::ranges::find(buffer | std::views::reverse, std::byte{0}).base(); };

    buffer.fill(std::byte{0xff});
    ASSERT_EQ(get_context(std::span(buffer).first(core + older)), 0);
    EXPECT_EQ(untouched_from() - buffer.begin(), core + older);
    EXPECT_EQ(std::memcmp(&buffer[core], &context->info, older), 0);

    ASSERT_EQ(get_context(std::span(buffer).first(core + newer)), 0);
    EXPECT_EQ(untouched_from() - buffer.begin(), core + newer);

    EXPECT_EQ(get_context(std::span(buffer).first(core + older - 4)), EINVAL);
    EXPECT_EQ(get_context(buffer, {{0, 1}}), EOPNOTSUPP);
}

TEST_F(Contexts, OnlyWhatWasOfferedCanBeMapped) {
    const auto map = [&](size_t size, uint64_t offset) {
        return raw::Mapping(size, PROT_WRITE, context->fd, offset).error;
    };
    EXPECT_EQ(map(page, context->info.dbell_offset), 0);
    EXPECT_EQ(map(page, context->info.dbell_offset), 0);
    EXPECT_EQ(map(2 * page, context->info.dbell_offset), EINVAL);
    EXPECT_EQ(map(page, 100 * page), EINVAL);
    EXPECT_EQ(map(page, uint64_t{1} << 50), EINVAL);
    EXPECT_EQ(map(page, context->info.dbell_offset + (uint64_t{page} << 32)), EINVAL);
    EXPECT_EQ(mmap(nullptr, page, PROT_WRITE, MAP_PRIVATE, context->fd, off_t(context->info.dbell_offset)), MAP_FAILED);
    EXPECT_EQ(raw::Mapping(page, PROT_WRITE, raw::File().fd, context->info.dbell_offset).error, EINVAL);
}

TEST_F(Contexts, RunOutWithTheDoorbellPages) {
    alignas(uint64_t) std::array<std::byte, sizeof(ib_uverbs_get_context_resp) + sizeof(ionic_ctx_resp)> response{};
    std::deque<raw::File> files;
    int error = 0;
    while (!error && files.size() < 5000) error = get_context(response, {}, files.emplace_back());
    EXPECT_EQ(error, ENOMEM);
    files.pop_front();
    EXPECT_EQ(get_context(response), 0);
}

TEST_F(Contexts, TheClockPageIsReadOnlyAndTellsTheTime) {
    const uint64_t offset = context->info.phc_offset;
    ASSERT_NE(offset, 0);
    EXPECT_EQ(raw::Mapping(page, PROT_READ | PROT_WRITE, context->fd, offset).error, EPERM);
    const raw::Mapping clock(page, PROT_READ, context->fd, offset);
    ASSERT_EQ(clock.error, 0);
    EXPECT_NE(mprotect(clock.data, page, PROT_WRITE), 0);

    const uint64_t nanoseconds = reinterpret_cast<const ionic_clock_page*>(clock.data)->nanoseconds;
    EXPECT_NEAR(double(nanoseconds) / 1e9, double(time(nullptr)), 10);
}

TEST_F(Contexts, SteeringThePtpClockMovesTheClockPage) {
    const std::string name = shell("ls /sys/class/infiniband/ionic_0/device/ptp | tr -d '\\n'");
    const int device = open(("/dev/" + name).c_str(), O_RDWR);
    const auto clock = clockid_t(~unsigned(device) << 3 | 3);  // as the kernel's FD_TO_CLOCKID
    const raw::Mapping mapping(page, PROT_READ, context->fd, context->info.phc_offset);
    const auto& shared = *reinterpret_cast<const volatile ionic_clock_page*>(mapping.data);
    const double nominal = shared.mult;

    timespec now{.tv_sec = 1000};
    timex faster{.modes = ADJ_FREQUENCY, .freq = 100 << 16}, later{.modes = ADJ_SETOFFSET, .time = {.tv_sec = 500}};
    ASSERT_EQ(clock_settime(clock, &now) | clock_adjtime(clock, &faster) | clock_adjtime(clock, &later), 0);
    EXPECT_NEAR(shared.mult / nominal, 1.0001, 1e-7);
    EXPECT_NEAR(double(shared.nanoseconds) / 1e9, 1500, 10);
    ASSERT_EQ(clock_gettime(clock, &now), 0);
    EXPECT_NEAR(double(now.tv_sec), 1500, 10);

    faster.freq = 0;
    now.tv_sec = time(nullptr);
    EXPECT_EQ(clock_adjtime(clock, &faster) | clock_settime(clock, &now), 0);
    close(device);
}

TEST_F(Contexts, ArmingThroughTheKernelRaisesOneEvent) {
    ASSERT_TRUE(context->info.rsvd & IONIC_CTX_RAISES_EVENTS);
    const auto channel = context->call<raw::Reply<ib_uverbs_create_comp_channel_resp>>(
        IB_USER_VERBS_CMD_CREATE_COMP_CHANNEL, ib_uverbs_create_comp_channel{});
    auto request = context->cq_request();
    request.core.comp_channel = int(channel.core.fd);
    request.core.user_handle = 0xabcd;
    const auto watched = context->create(request);

    pollfd waiting{int(channel.core.fd), POLLIN};
    ib_uverbs_comp_event_desc event{};
    const auto arm = raw::File::join(ib_uverbs_req_notify_cq{watched.core.cq_handle});
    ASSERT_EQ(context->send(IB_USER_VERBS_CMD_REQ_NOTIFY_CQ, arm), 0);
    ASSERT_EQ(poll(&waiting, 1, 0), 1);
    EXPECT_EQ(read(waiting.fd, &event, sizeof event), sizeof event);
    EXPECT_EQ(event.cq_handle, 0xabcd);
    EXPECT_EQ(poll(&waiting, 1, 0), 0);
    close(waiting.fd);
}

TEST_F(Contexts, TheLinkGivesPortEvents) {
    shell("modelctl link 0 down");
    EXPECT_EQ(context->next_event(), IBV_EVENT_PORT_ERR);
    EXPECT_EQ(raw::attribute("ports/1/state"), "1: DOWN");
    shell("modelctl link 0 up");
    EXPECT_EQ(context->next_event(), IBV_EVENT_PORT_ACTIVE);
}

}  // namespace
