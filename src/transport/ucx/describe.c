#include "transport/ucx/describe.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* The connected verbs transports. Datagrams, TCP and the others leave RMA to software. */
static bool does_rdma(const char *transport) {
    return starts_with(transport, "rc_") || starts_with(transport, "dc_");
}

/* "#      resource 1  :  md 1  dev 1  flags -- rc_verbs/rxe0:1" */
uint64_t fsh_ucx_parse_nic_domains(const char *context_info) {
    uint64_t domains = 0;
    for (const char *at = context_info; (at = strstr(at, " resource ")); at++) {
        char domain[4], transport[32];
        if (sscanf(at, " resource %*s : md %3s dev %*s flags %*s %31[^/]", domain, transport) != 2)
            continue;
        if (does_rdma(transport)) domains |= UINT64_C(1) << strtoul(domain, NULL, 10) % 64;
    }
    return domains;
}

/* "#    lane[0]:  1:rc_verbs/rxe0:1.0 md[1]   -> md[1]/ib/sysdev[255] rma_bw#0 am" */
struct fsh_ucx_lane fsh_ucx_parse_lane(const char *endpoint_info) {
    struct fsh_ucx_lane first = {.transport = "unknown"};
    bool has_first = false;
    for (const char *at = endpoint_info; (at = strstr(at, " lane[")); at++) {
        struct fsh_ucx_lane lane = {0};
        if (sscanf(at, " lane[%*[0-9]]: %*[0-9]:%31[^/]/%31s", lane.transport, lane.device) != 2)
            continue;
        char *path_number = strrchr(lane.device, '.');
        if (path_number) *path_number = '\0';
        lane.is_rdma = does_rdma(lane.transport);
        if (lane.is_rdma) return lane;
        if (!has_first) first = lane;
        has_first = true;
    }
    return first;
}

bool fsh_ucx_list_allows(const char *list, const char *const *prefixes) {
    if (!list || strcmp(list, "all") == 0) return true;
    bool is_negated = *list == '^';
    for (const char *name = list; *name; name += strcspn(name, ",")) {
        name += strspn(name, "^,\\");
        for (const char *const *prefix = prefixes; *prefix; prefix++)
            if (starts_with(name, *prefix)) return !is_negated;
    }
    return is_negated;
}
