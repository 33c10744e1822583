#include "transport/net/ticket.h"

#include <stdlib.h>

/* An id is a slot's index, and above it the number of times that the slot has been used. */
static struct slot {
    struct fsh_ticket ticket; /* free while it has no peer */
    uint32_t uses, next_free;
} * slots;

static uint32_t slot_count, first_free; /* which is slot_count when none is */

static void add_slots(void) {
    uint32_t count = slot_count ? 2 * slot_count : 64;
    slots = fsh_net_resize(slots, count * sizeof *slots);
    for (; slot_count < count; slot_count++)
        slots[slot_count] = (struct slot){.next_free = slot_count + 1};
}

uint64_t fsh_ticket_issue(struct fsh_ticket ticket) {
    if (first_free == slot_count) add_slots();
    uint32_t index = first_free;
    first_free = slots[index].next_free;
    slots[index].ticket = ticket;
    ticket.peer->out.tickets++;
    fsh_pending_raise(ticket.pending);
    return (uint64_t)slots[index].uses << 32 | index;
}

const char *fsh_ticket_redeem(struct fsh_peer *from, uint64_t id, const void *data, size_t bytes) {
    uint32_t index = (uint32_t)id;
    if (index >= slot_count || slots[index].uses != id >> 32 || slots[index].ticket.peer != from)
        return "a reply that nothing awaits";
    struct fsh_ticket ticket = slots[index].ticket;
    const char *fault = ticket.redeem(&ticket, data, bytes);
    if (fault) return fault;
    slots[index] = (struct slot){.uses = slots[index].uses + 1, .next_free = first_free};
    first_free = index;
    from->out.tickets--;
    fsh_pending_lower(ticket.pending);
    return NULL;
}

void fsh_tickets_close(void) {
    free(slots);
    slots = NULL;
    slot_count = first_free = 0;
}
