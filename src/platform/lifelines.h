/* A tree of sockets that joins all PEs from init to finalize. A socket closes when its process dies
 * in any way, so a neighbour notices at once and tells the rest, whatever started the job. The tree
 * also carries the news of an early end, and votes that need no transport. */
#pragma once

#include "platform/roster.h"

/* Collective. Starts the monitor. `shares_output` spares a reader the same line from every PE. */
bool fsh_lifelines_connect(struct fsh_meeting *meeting, bool shares_output);

/* Collective: the lowest PE that voted no, or -1. Drives progress while it waits. After the last
 * vote, a socket that closes is no death. */
int fsh_lifelines_vote(const char *call, bool yes, bool is_last);

/* A vote of yes, but false if it has not ended by the deadline; the job must then end. */
bool fsh_lifelines_meet_by(uint64_t deadline);

void fsh_lifelines_close(void);

/* For a forked child, whose copies of the sockets would hide its parent's death. */
void fsh_lifelines_disown(void);

/* The two halves of a struct fsh_herald. */
void fsh_lifelines_announce(int status);
void fsh_lifelines_depart(int status);
