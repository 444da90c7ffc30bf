// SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
// Commands that are checked and turned into WQEs once, and then submitted any number of times.
// A command that is refused throws, and leaves the list as it was.
#pragma once

#include <cassert>
#include <set>

#include "queue_pair.hpp"

namespace ionic {
inline namespace v1 {

class CommandList {
public:
    static constexpr size_t max_requests = size_t{1} << 24;

    // For remote targets. The domain must be the QP's.
    CommandList(Domain& domain, const Endpoint& qp) : CommandList(domain, qp, Side::remote) {}
    // For local targets.
    CommandList(Domain& domain, const Loopback& loopback) : CommandList(domain, loopback.endpoint(), Side::local) {}

    // Repeats the value's four bytes, in memory order, over the first `bytes` of the target.
    template <class T, Side side>
    void emit_fill(View<T, side> target, uint32_t value, uint64_t bytes) {
        const char* name = "emit_fill";
        check_target(name, target.bytes(), bytes, Pattern::max_bytes);
        if (bytes <= inline_limit) {
            const uint32_t words[] = {value, value, value, value, value, value};
            return write_inline(name, target.bytes(), std::as_bytes(std::span(words)).first(bytes), 0);
        }
        const Local<> source = (*patterns_.insert(Pattern::get(*domain_, value, bytes)).first)->region.local();
        in_pieces(name, bytes, source.count, [&](uint64_t offset, uint64_t length) {
            add_write(target.bytes().slice(offset, length), 0,
                      [&](detail::Request& request) { return carry(request, source.slice(0, length)); });
        });
    }

    // The two must not overlap.
    template <class T, Side side>
    void emit_copy(View<T, side> target, Local<T> source) {
        const char* name = "emit_copy";
        check_target(name, target.bytes(), source.size_bytes(), IONIC_MAX_MESSAGE);
        in_pieces(name, source.size_bytes(), IONIC_MAX_MESSAGE, [&](uint64_t offset, uint64_t length) {
            add_write(target.bytes().slice(offset, length), 0,
                      [&](detail::Request& request) { return carry(request, source.bytes().slice(offset, length)); });
        });
    }

    // The values are copied now, and travel in the WQEs.
    template <class T, Side side>
    void emit_write(View<T, side> target, std::span<const std::type_identity_t<T>> values) {
        check_target("emit_write", target.bytes(), values.size_bytes(), inline_limit);
        write_inline("emit_write", target.bytes(), std::as_bytes(values), 0);
    }

    template <class T, Side side>
    void emit_write(View<T, side> target, const std::type_identity_t<T>& value) {
        emit_write(target, std::span(&value, 1));
    }

    template <class T>
    void emit_read(Local<T> target, Remote<T> source) {
        const char* name = "emit_read";
        check_fetch(name, target.bytes(), source.bytes(), IBV_ACCESS_REMOTE_READ, source.size_bytes());
        in_pieces(name, source.size_bytes(), IONIC_MAX_MESSAGE, [&](uint64_t offset, uint64_t length) {
            add(IBV_WR_RDMA_READ, 0, [&](detail::Request& request, detail::Body) {
                return aim(request, source.bytes().slice(offset, length), length) &&
                       carry(request, target.bytes().slice(offset, length));
            });
        });
    }

    void emit_fetch_add(Local<uint64_t> result, Remote<uint64_t> word, uint64_t addend) {
        emit_atomic("emit_fetch_add", IBV_WR_ATOMIC_FETCH_AND_ADD, result, word, addend, 0);
    }

    void emit_compare_swap(Local<uint64_t> result, Remote<uint64_t> word, uint64_t expected, uint64_t desired) {
        emit_atomic("emit_compare_swap", IBV_WR_ATOMIC_CMP_AND_SWP, result, word, desired, expected);
    }

    // The sequence becomes visible after all that came before, and later commands start after that.
    template <Side side>
    void emit_fence(View<uint64_t, side> word, uint64_t sequence) {
        check_target("emit_fence", word.bytes(), sizeof sequence, inline_limit);
        detail::insist(word.address % sizeof sequence == 0, "emit_fence", "the word is not aligned");
        // A strict word cannot overtake earlier writes, and the flag holds it behind reads and atomics.
        if (word.relaxed()) barriers_.push_back(wqes_.size());
        write_inline("emit_fence", word.bytes(), std::as_bytes(std::span(&sequence, 1)), IBV_SEND_FENCE);
        // The device may fetch a source as soon as its WQE is posted.
        barriers_.push_back(wqes_.size());
    }

    [[nodiscard]] size_t commands() const { return commands_.size(); }
    [[nodiscard]] size_t requests() const { return wqes_.size(); }

private:
    friend class Submission;

    // What every slot has room for, express ones too.
    static constexpr uint64_t inline_limit = 24;
    // The rest of a request's wr_id is its number in the list.
    static constexpr uint64_t id_tag = 0xffff'ffff'0000'0000;

    struct Command {
        const char* name;
        size_t end;  // of its requests
    };

    CommandList(Domain& domain, const Endpoint& qp, Side side) : domain_(&domain), qp_(&qp.state()), side_(side) {
        detail::insist(qp.verbs()->context == domain.pd()->context && qp.verbs()->pd->handle == domain.pd()->handle,
                       "making a command list", "the QP is of another domain");
    }

    void check_room(const char* name, uint64_t bytes, uint64_t piece) const {
        detail::insist(bytes / piece < max_requests - wqes_.size(), name, "the list would have too many requests");
    }

    template <Side side>
    void check_target(const char* name, View<std::byte, side> target, uint64_t bytes, uint64_t piece) const {
        detail::insist(side == side_, name,
                       side == Side::local ? "a local target needs a list on a Loopback"
                                           : "a list on a Loopback has no remote targets");
        detail::insist(bytes <= target.count, name, "the range is outside the target");
        detail::insist(target.access & (side == Side::local ? IBV_ACCESS_LOCAL_WRITE : IBV_ACCESS_REMOTE_WRITE), name,
                       "the target's region does not allow writing");
        check_room(name, bytes, piece);
    }

    void check_fetch(const char* name, Local<> target, Remote<> source, unsigned access, uint64_t bytes) const {
        detail::insist(side_ == Side::remote, name, "a list on a Loopback has no remote memory");
        detail::insist(bytes <= target.count && bytes <= source.count, name, "the range is outside a view");
        detail::insist(source.access & access && target.access & IBV_ACCESS_LOCAL_WRITE, name,
                       "a region does not allow this");
        check_room(name, bytes, IONIC_MAX_MESSAGE);
    }

    void emit_atomic(const char* name, ibv_wr_opcode opcode, Local<uint64_t> result, Remote<uint64_t> word,
                     uint64_t operand, uint64_t compare) {
        check_fetch(name, result.bytes(), word.bytes(), IBV_ACCESS_REMOTE_ATOMIC, sizeof operand);
        detail::insist(word.address % sizeof operand == 0, name, "the word is not aligned");
        add(opcode, 0, [&](detail::Request& request, detail::Body body) {
            return make_atomic(request, body, result, word, operand, compare);
        });
        commands_.push_back({name, wqes_.size()});
    }

    template <class AddPiece>
    void in_pieces(const char* name, uint64_t bytes, uint64_t piece, AddPiece add_piece) {
        for (uint64_t offset = 0; offset < bytes; offset += piece) add_piece(offset, std::min(piece, bytes - offset));
        commands_.push_back({name, wqes_.size()});
    }

    template <Side side>
    void write_inline(const char* name, View<std::byte, side> target, std::span<const std::byte> data, unsigned flags) {
        in_pieces(name, data.size(), inline_limit, [&](uint64_t offset, uint64_t length) {
            add_write(target.slice(offset, length), flags, [&](detail::Request& request) {
                return carry_inline(request, qp_->sq, data.subspan(offset, length));
            });
        });
    }

    template <class Carry>
    void add_write(Remote<> target, unsigned flags, Carry carry) {
        add(IBV_WR_RDMA_WRITE, flags,
            [&](detail::Request& request, detail::Body) { return aim(request, target, 0) && carry(request); });
    }

    template <class Carry>
    void add_write(Local<> target, unsigned flags, Carry carry) {
        local_targets_.push_back({target.address, uint32_t(target.count), target.key});
        add(IBV_WR_SEND, flags, [&](detail::Request& request, detail::Body) { return carry(request); });
    }

    // The usual builder writes the request, into a queue of one slot.
    template <class Describe>
    void add(ibv_wr_opcode opcode, unsigned flags, Describe describe) {
        const uint64_t id = id_tag | wqes_.size();
        detail::SendQueue slot;
        slot.ring.slots = reinterpret_cast<std::byte*>(&wqes_.emplace_back());
        slot.records = &records_.emplace_back();
        const detail::Operation& operation = qp_->sq.operations[detail::operation_index(opcode, flags)];
        detail::Request request(slot, 0, operation, id);
        [[maybe_unused]] const bool fits = describe(request, operation.body);
        assert(fits);
    }

    Domain* domain_;
    detail::QueuePairState* qp_;
    Side side_;
    std::vector<ionic_wqe> wqes_;
    std::vector<detail::SendRecord> records_;
    std::vector<ibv_sge> local_targets_;  // the receive that each request lands in
    std::vector<size_t> barriers_;        // requests that wait for all before them to complete
    std::vector<Command> commands_;
    std::set<std::shared_ptr<const Pattern>> patterns_;
};

}  // namespace v1
}  // namespace ionic
