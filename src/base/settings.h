/* The environment, read once at init. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdio.h>

#include "base/status.h"

enum fsh_requirement { FSH_REQUIRE_NOTHING, FSH_REQUIRE_RDMA, FSH_REQUIRE_MAPPED };

enum { FSH_SETTING_CHARS = 64 };

struct fsh_settings {
    bool version, info, debug, stats, disable_p2p, disable_fabric, progress_spin;
    size_t symmetric_size;
    int pes_per_node;    /* 0: the real nodes */
    int network_threads; /* 0: as cores allow */
    enum fsh_requirement require;
    double warn_after, timeout, link_timeout, abort_timeout; /* seconds; 0: none */
    char interface[FSH_SETTING_CHARS];                       /* empty: any */
};

/* `environment` is like `environ`. A bad value keeps its default, and the error names each one. */
fsh_status fsh_settings_read(struct fsh_settings *settings, char *const *environment);

/* Warns of each FARSHMEM_ name that is not a setting, and suggests the nearest one. */
void fsh_settings_check_names(char *const *environment);

/* The table: each name, its value in fsh_world.settings, and its meaning. */
void fsh_settings_print(FILE *stream);

/* The settings that all PEs must share, as "NAME=value NAME=value". */
void fsh_settings_describe_shared(char *text, size_t size);
