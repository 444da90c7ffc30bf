// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// A fuzzer's bytes as choices. Zeros choose what is valid, so that each wrong thing is reached with the rest in order.
#pragma once

#include <fuzzer/FuzzedDataProvider.h>

#include "base/bytes.hpp"

namespace ionic::model::fuzz {

class Input {
public:
    Input(const uint8_t* data, size_t size) : bytes_(data, size) {}

    [[nodiscard]] bool empty() { return bytes_.remaining_bytes() == 0; }

    template <class T>
    T any() {
        return bytes_.ConsumeIntegral<T>();
    }
    uint32_t below(uint32_t limit) { return bytes_.ConsumeIntegralInRange<uint32_t>(0, limit - 1); }
    bool sometimes() { return bytes_.ConsumeBool(); }
    bool rarely() { return below(16) == 15; }

    template <class T>
    T one_of(std::initializer_list<T> choices) {
        return std::data(choices)[below(choices.size())];
    }
    // One of these, or rarely any value at all.
    template <class T>
    T mostly(std::initializer_list<T> choices) {
        const uint32_t choice = below(4 * choices.size() + 1);
        return choice < 4 * choices.size() ? std::data(choices)[choice % choices.size()] : any<T>();
    }

    // Now and then overwrites a few bytes.
    void spoil(WritableBytes bytes) {
        while (!bytes.empty() && below(4) == 3) {
            const uint32_t at = below(bytes.size());
            bytes[at] = any<uint8_t>();
        }
    }
    template <class T>
    T spoiled(T object) {
        spoil(writable_bytes_of(object));
        return object;
    }

private:
    FuzzedDataProvider bytes_;
};

}  // namespace ionic::model::fuzz
