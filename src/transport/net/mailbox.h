/* Messages between node mates, with no UCX: each PE has a queue in its control segment, and a
 * doorbell that wakes its progress thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Gives the doorbell's descriptor, or -1 with errno set. Mates may send before this. */
int fsh_mailbox_open(void);
void fsh_mailbox_close(void);

/* False when the mate's queue is full, or another mate is writing to it. */
bool fsh_mailbox_send(int pe, const void *message, size_t bytes);

/* True if there was any message. */
bool fsh_mailbox_receive(void (*receive)(const void *message, size_t bytes));

/* The rest need no lock. */
bool fsh_mailbox_has_mail(void);

/* Asks the next sender to ring. False, and it is no time to sleep, if there is mail already. */
bool fsh_mailbox_arm(void);
/* Withdraws that, and silences the doorbell if it has rung. */
void fsh_mailbox_disarm(bool has_rung);
void fsh_mailbox_ring_own_doorbell(void);
