// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// The cost of the control path, with no provider in the way. It runs on our driver and on the in-tree one.
#include <benchmark/benchmark.h>

#include "raw_verbs.hpp"

namespace {

// Create, connect and destroy, beside as many idle QPs as the argument says.
void qp_life(benchmark::State& state) {
    raw::Context context;
    auto request = context.qp_request(context.create(context.cq_request()));
    for (int64_t i = 0; i < state.range(0); ++i)
        if (context.create(request).error) return state.SkipWithError("cannot create the idle QPs");
    while (state.KeepRunning()) {
        const auto qp = context.create(request);
        if (qp.error || context.connect(context.loopback(qp)) || context.destroy(qp))
            state.SkipWithError("a command failed");
    }
}
BENCHMARK(qp_life)->ArgName("idle")->Arg(100)->Arg(10'000)->Iterations(300)->UseRealTime();

// Register and deregister, in small pages.
void region_life(benchmark::State& state) {
    const raw::Context context;
    const raw::Mapping memory(state.range(1) << 10);
    madvise(memory.data, memory.size, MADV_NOHUGEPAGE);
    madvise(memory.data, memory.size, MADV_POPULATE_WRITE);
    for (int64_t i = 0; i < state.range(0); ++i)
        if (context.reg(memory, 0, raw::page).error) return state.SkipWithError("cannot create the idle regions");
    while (state.KeepRunning()) {
        const auto region = context.reg(memory);
        if (region.error || context.destroy(region)) state.SkipWithError("a command failed");
    }
}
BENCHMARK(region_life)
    ->ArgNames({"idle", "KiB"})
    ->ArgsProduct({{100}, {4, 64, 1 << 10}})
    ->Args({10'000, 4})
    ->Iterations(300)
    ->UseRealTime();
BENCHMARK(region_life)
    ->ArgNames({"idle", "KiB"})
    ->ArgsProduct({{100}, {1 << 15, 1 << 20}})
    ->Iterations(5)
    ->UseRealTime();

}  // namespace
