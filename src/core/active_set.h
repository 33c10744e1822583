/* The deprecated active sets, served by teams that are made at first use. */
#pragma once

#include "core/team.h"

/* Collective over the set. `sync` is the caller's pSync, of which three words are used. */
struct fsh_team *fsh_active_set(const char *call, int start, int log_stride, int size, long *sync);

/* Ends each collective call: a set that there was no room to remember is destroyed here. */
static inline void fsh_active_set_done(const char *call, struct fsh_team *team) {
    if (team->is_transient) fsh_team_destroy(call, team);
}
