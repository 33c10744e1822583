// The checks that a team is used properly: one call at a time, and the same call on every member.
//
// A call leaves its signature in the team's record while it runs. A hash of the signature is folded
// into every flag and signal that the call sends, so members that disagree never accept each
// other's data. They wait instead, and a long wait finds out why. Only then is a peer's signature
// fetched.
#pragma once

#include "../abi/signature.h"
#include "../proxy/fifo.cuh"
#include "team.cuh"

namespace farshmem {

constexpr unsigned kHashBits = FARSHMEM_HASH_BITS;

FARSHMEM_INLINE uint64_t offset_word(const void *buffer) {
    return is_symmetric(buffer) ? heap_offset(buffer) : buffer ? FARSHMEM_OFF_THE_HEAP : 0;
}

// Syncs and barriers need none of this: they match each other, and their hash is 0.
struct Signature : farshmem_signature {
    __device__ Signature(unsigned kind, const farshmem_collective &c)
        : farshmem_signature(
              farshmem_signature_of(kind, &c, offset_word(c.dest), offset_word(c.source))) {}

    __device__ uint32_t hash() const { return farshmem_hash_of(this); }
};

// The group's first thread marks the team as running this operation, and gets what ran before,
// which should be 0. A caller passes that to check_idle as late as it can, so as not to wait for
// it.
template <class Group>
FARSHMEM_INLINE uint32_t claim_team(farshmem_team *record, uint64_t operation) {
    if (Group::rank() != 0) return 0;
    return uint32_t(raw::exchange(&record->signature[FARSHMEM_SIGNATURE_OPERATION], operation));
}

// Follows the claim, with the other words.
template <class Group>
FARSHMEM_INLINE void publish_signature(farshmem_team *record, const farshmem_signature &signature,
                                       bool has_strides) {
    auto is_stride = [](int word) {
        return word == FARSHMEM_SIGNATURE_DEST_STRIDE || word == FARSHMEM_SIGNATURE_SOURCE_STRIDE;
    };
    FARSHMEM_UNROLL
    for (int word = FARSHMEM_SIGNATURE_BYTES; word < FARSHMEM_SIGNATURE_WORDS; word++)
        if (Group::rank() == 0 && (has_strides || !is_stride(word)))
            store_relaxed(&record->signature[word], signature.words[word]);
}

FARSHMEM_INLINE void check_idle(const char *call, const farshmem_team *record, uint32_t running) {
    if (FARSHMEM_UNLIKELY(running))
        fail(call, FARSHMEM_FAULT_TEAM_BUSY, int64_t{record->head.handle}, running);
}

// After a sync of the group, and before another.
template <class Group> FARSHMEM_INLINE void release_team(farshmem_team *record) {
    if (Group::rank() == 0) store_relaxed(&record->signature[FARSHMEM_SIGNATURE_OPERATION], 0);
}

// The result of a search for a mismatched member, if there is none.
constexpr int kAllAgree = -1;

// This and the next call no other function, since each call would add to every kernel's registers.
FARSHMEM_INLINE uint64_t fetch_library_word(const char *call, const uint64_t *word, int pe) {
    if (const uint64_t *mapped = mapped_address(word, pe)) return load_relaxed(mapped);
    if (!kMayBeTree) exit_thread(); // an abort has cut this PE off
    const uint32_t code = slot_code(FARSHMEM_SLOT_FETCH, sizeof *word, FARSHMEM_ATOMIC_FETCH);
    ProxyRequest request{call, pe, code | FARSHMEM_CODE_ANSWERED, heap_offset(word), 0, 0};
    request.reserve<Thread>(1, 0);
    request.post();
    const uint64_t value = request.await_answer();
    request.retire();
    return value;
}

// For a member that has sent the hash of another call. It cannot finish that call without this
// member, so its signature stays. But no fence has published it, and it may take a moment to show.
// A member that is not known to differ is compared just once.
FARSHMEM_NOINLINE_32_REGS void report_mismatch(const char *name, const farshmem_team *team,
                                               int rank, bool is_known_to_differ = true) {
    constexpr unsigned max_tries = 1000;
    if (rank == kAllAgree) return;
    const Spilled<const char *> call = name;
    const Spilled<const uint64_t *> signature = &team->signature[0];
    const Spilled<int> pe = member_pe(team, rank), handle = team->head.handle;
    const Spilled<bool> must_report = is_known_to_differ;
    Spilled<unsigned> word = 0;
    uint64_t ours = 0, theirs = 0;
    FARSHMEM_NO_UNROLL
    for (Spilled<unsigned> tries = 0;;) {
        if (word == 0) __nanosleep(1000000), tries = tries + 1;
        theirs = fetch_library_word(call, signature + word, pe);
        ours = load_relaxed(signature + word);
        const bool has_begun = theirs != 0 || word != FARSHMEM_SIGNATURE_OPERATION;
        if (has_begun && theirs != ours) break;
        word = has_begun ? (word + 1) % FARSHMEM_SIGNATURE_WORDS : 0;
        if (word == 0 && !must_report) return;
        if (tries < max_tries) continue;
        word = FARSHMEM_SIGNATURE_WORDS;
        break;
    }
    fail_inline(call, FARSHMEM_FAULT_MISMATCH, int64_t{handle}, pe, word, ours, theirs);
}

} // namespace farshmem
