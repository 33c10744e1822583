#include "transport/net/serve.h"

#include <string.h>

#include "memory/segment.h"
#include "transport/gpu/inbox.h"
#include "transport/mapped.h"
#include "transport/net/copy.h"
#include "transport/net/outgoing.h"
#include "transport/net/region.h"

static bool inbox_is_open;

void fsh_serve_set_inbox_open(bool is_open) {
    inbox_is_open = is_open;
    for (struct fsh_peer *peer = fsh_peers_first(FSH_PEERS_KNOWN); peer;
         peer = peer->next[FSH_PEERS_KNOWN])
        peer->in.last_entry = peer->in.fenced_entry = 0; /* a new inbox counts from zero */
}

static uint64_t word_of(const unsigned char *body, size_t index) {
    uint64_t word;
    memcpy(&word, body + index * sizeof word, sizeof word);
    return word;
}

static struct fsh_atomic atomic_of(const struct fsh_record *record, const unsigned char *body) {
    return (struct fsh_atomic){record->op, record->bytes, word_of(body, 0), word_of(body, 1)};
}

static uint64_t ticket_of(const struct fsh_record *record, const unsigned char *body) {
    return word_of(body, record->type == FSH_RECORD_FETCH ? 2 : 0);
}

static bool gpu_has_applied(uint64_t entries) { return !entries || fsh_inbox_applied() >= entries; }

static bool serve_on_host(struct fsh_peer *peer, const struct fsh_record *record,
                          const unsigned char *body) {
    if (!gpu_has_applied(peer->in.fenced_entry)) return false;
    peer->in.fenced_entry = 0;
    /* Pairs with the acquire in a wait on whatever this request, or a later one, writes. */
    if (record->is_fenced) atomic_thread_fence(memory_order_release);

    char *address = fsh_segments[record->kind].base + record->offset;
    if (record->type == FSH_RECORD_PUT) {
        fsh_copy_in(address, body, record->bytes);
    } else if (record->type == FSH_RECORD_GET) {
        fsh_append_reply(peer, ticket_of(record, body), address, record->bytes);
    } else {
        uint64_t old = fsh_mapped_fetch(address, atomic_of(record, body));
        if (record->type == FSH_RECORD_FETCH)
            fsh_append_reply(peer, ticket_of(record, body), &old, record->bytes);
    }
    return true;
}

static void pass_on_reply(void *context, uint64_t ticket, const void *data, size_t bytes) {
    struct fsh_peer *peer = context;
    peer->in.inbox_replies--;
    fsh_append_reply(peer, ticket, data, bytes);
}

static bool post_to_inbox(struct fsh_peer *peer, const struct fsh_record *record,
                          const unsigned char *body) {
    if (record->type == FSH_RECORD_PUT) return fsh_inbox_write(record->offset, body, record->bytes);
    if (record->type == FSH_RECORD_ATOMIC)
        return fsh_inbox_atomic(record->offset, atomic_of(record, body), NULL);

    struct fsh_inbox_reply reply = {pass_on_reply, peer, ticket_of(record, body)};
    bool is_posted = record->type == FSH_RECORD_GET
                         ? fsh_inbox_read(record->offset, record->bytes, &reply)
                         : fsh_inbox_atomic(record->offset, atomic_of(record, body), &reply);
    peer->in.inbox_replies += is_posted;
    return is_posted;
}

static bool serve_on_gpu(struct fsh_peer *peer, const struct fsh_record *record,
                         const unsigned char *body) {
    if (!inbox_is_open) return false;
    if (peer->in.owes_inbox_fence) fsh_inbox_fence();
    peer->in.owes_inbox_fence = false;
    if (!post_to_inbox(peer, record, body)) return false;
    peer->in.last_entry = fsh_inbox_posted();
    return true;
}

/* The answer follows every other that the peer is owed, so it vouches for its gets too. */
static bool serve_sync(struct fsh_peer *peer, uint64_t ticket) {
    if (!gpu_has_applied(peer->in.last_entry) || peer->in.inbox_replies) return false;
    peer->in.last_entry = 0;
    fsh_append_reply(peer, ticket, NULL, 0);
    return true;
}

bool fsh_serve(struct fsh_peer *peer, const struct fsh_record *record, const unsigned char *body) {
    if (record->is_fenced) {
        peer->in.fenced_entry = peer->in.last_entry;
        peer->in.owes_inbox_fence = true;
    }
    if (record->type == FSH_RECORD_SYNC) return serve_sync(peer, ticket_of(record, body));
    if (record->type == FSH_RECORD_KEY) {
        size_t bytes;
        const void *key = fsh_region_key(record->kind, record->offset, &bytes);
        fsh_append_reply(peer, ticket_of(record, body), key, bytes);
        return true;
    }
    return record->kind == FSH_GPU_HEAP ? serve_on_gpu(peer, record, body)
                                        : serve_on_host(peer, record, body);
}
