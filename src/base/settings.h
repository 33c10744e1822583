/* The environment, read once at init. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum fsh_requirement { FSH_REQUIRE_NOTHING, FSH_REQUIRE_RDMA, FSH_REQUIRE_MAPPED };

struct fsh_settings {
    bool version, info, debug, stats;
    size_t symmetric_size;
    int pes_per_node; /* 0: the real nodes */
    enum fsh_requirement require;
    double timeout; /* seconds; 0: none */
};

extern struct fsh_settings fsh_settings;
