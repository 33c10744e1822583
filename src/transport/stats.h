/* FARSHMEM_STATS: the host's operations and bytes, by peer and path. */
#pragma once

#include "memory/segment.h"

enum fsh_traffic { FSH_PUTS, FSH_GETS, FSH_ATOMICS, FSH_TRAFFIC_KINDS };

/* Call only when the setting is on. Any thread. */
void fsh_stats_count(const struct fsh_remote *remote, bool is_mapped, enum fsh_traffic traffic,
                     size_t bytes);

/* Inside finalize, while the transports still stand: prints the counts, if any, and clears them. */
void fsh_stats_report(void);
