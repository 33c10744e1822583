/* Which transports UCX has chosen. No call reports that in every release, and none reports the
 * memory domains, so these read what ucp_context_print_info and ucp_ep_print_info write. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "transport/ucx/ucx.h"

/* A bit for each memory domain that has an RDMA transport. */
uint64_t fsh_ucx_parse_nic_domains(const char *context_info);

/* The lane that carries RDMA if there is one, else the first. */
struct fsh_ucx_lane fsh_ucx_parse_lane(const char *endpoint_info);

/* Whether a value of UCX_TLS, or NULL, leaves any of the transports whose names begin with one of
 * `prefixes`, a list that ends in NULL. */
bool fsh_ucx_list_allows(const char *list, const char *const *prefixes);
