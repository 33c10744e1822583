/* A message on its way out. */
#pragma once

#include <string.h>

#include "transport/net/counter.h"
#include "transport/net/wire.h"

enum { FSH_MIN_LOAN_BYTES = 8 << 10, FSH_MAX_LOANS = FSH_MESSAGE_BYTES / FSH_MIN_LOAN_BYTES };

/* The body of a put that still lies in its sender's buffer, and keeps `counter` above zero. */
struct fsh_loan {
    void *to;
    const void *from;
    size_t bytes;
    struct fsh_counter *counter;
};

struct fsh_message {
    struct fsh_backend_op op;
    struct fsh_endpoint *ep;
    struct fsh_message *next;
    uint64_t after_transfers;
    struct fsh_counter unfilled;
    unsigned loan_count;
    struct fsh_loan loans[FSH_MAX_LOANS];
    size_t bytes; /* from the envelope on */
    struct fsh_envelope envelope;
    unsigned char records[FSH_MESSAGE_BYTES - sizeof(struct fsh_envelope)];
};

/* Needs no lock. */
static inline void fsh_copy_loans(const struct fsh_message *message) {
    for (unsigned i = 0; i < message->loan_count; i++)
        memcpy(message->loans[i].to, message->loans[i].from, message->loans[i].bytes);
}

/* Once they have been copied. */
static inline void fsh_return_loans(struct fsh_message *message) {
    while (message->loan_count)
        fsh_counter_decrement(message->loans[--message->loan_count].counter);
}
