/* Describes a UCX with CUDA and one adapter of two ports, which bears the name of the loopback
 * interface. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "nic.h"

#define TRANSPORT "rc_sim"
#define ADAPTER "lo"

enum { FIRST_WITH_SOUND_WEAK_FENCE = 22 };

static unsigned minor_version;
static long paths; /* a lane for each; two by default, as on a fast port */
static bool has_weak_fence;
static bool wants_second_port;
static ucp_context_h second_context;

int port_of(ucp_context_h context) { return context == second_context; }

bool fence_orders(void) {
    if (!has_weak_fence) fail("ucp_worker_fence would block, in the default mode");
    return paths == 1 && minor_version >= FIRST_WITH_SOUND_WEAK_FENCE;
}

/* ---- UCP ---- */

static void get_version(unsigned *major, unsigned *minor, unsigned *release) {
    *major = 1, *minor = minor_version, *release = 0;
}

static const char *get_version_string(void) {
    static char text[32];
    snprintf(text, sizeof text, "1.%u.0 (simulated)", minor_version);
    return text;
}

static ucs_status_t init_version(unsigned major, unsigned minor, const ucp_params_t *params,
                                 const ucp_config_t *config, ucp_context_h *context) {
    (void)minor;
    forget_holds();
    ucs_status_t status = real.ucp_init_version(major, real.minor_version, params, config, context);
    if (wants_second_port) second_context = *context;
    return status;
}

static ucs_status_t config_modify(ucp_config_t *config, const char *name, const char *value) {
    if (strcmp(name, "NET_DEVICES") == 0) {
        wants_second_port = strcmp(value, ADAPTER ":2") == 0;
        value = ADAPTER;
    }
    if (strcmp(name, "FENCE_MODE") == 0)
        has_weak_fence = strcmp(value, "weak") == 0;
    else if (strcmp(name, "IB_NUM_PATHS") == 0)
        paths = setting("SIMULATED_NIC_PATHS", strtol(value, NULL, 10));
    else if (strncmp(name, "TCP_", 4) != 0) /* an older UCX knows those by other names */
        return real.ucp_config_modify(config, name, value);
    return UCS_OK;
}

static ucs_status_t context_query(ucp_context_h context, ucp_context_attr_t *attr) {
    ucs_status_t status = real.ucp_context_query(context, attr);
    if (setting("SIMULATED_NIC_HOST_ONLY_PE", -1) != setting("PMIX_RANK", 0))
        attr->memory_types |= UCS_BIT(UCS_MEMORY_TYPE_CUDA);
    return status;
}

static void context_print_info(ucp_context_h context, FILE *stream) {
    (void)context;
    fputs("#      resource 0  :  md 0  dev 0  flags -- " TRANSPORT "/" ADAPTER ":1\n", stream);
}

/* ucp_ep_attr_t as of 1.14, which 1.13's headers lack. */
struct ep_attr {
    uint64_t field_mask;
    char name[UCP_ENTITY_NAME_MAX];
    struct sockaddr_storage local_sockaddr, remote_sockaddr;
    const char **first_lane; /* its transport, then its device */
    unsigned lane_count;
};

static ucs_status_t ep_query(ucp_ep_h ep, ucp_ep_attr_t *attr) {
    enum { FIELD_TRANSPORTS = 1 << 3 };
    (void)ep;
    if (attr->field_mask != FIELD_TRANSPORTS) fail("only an endpoint's transports are simulated");
    struct ep_attr *newer = (struct ep_attr *)attr;
    const char **name = newer->first_lane;
    for (long lane = 0; lane <= paths; lane++) {
        *name++ = lane < paths ? TRANSPORT : "ud_sim"; /* for keepalive */
        *name++ = ADAPTER ":1";
    }
    newer->lane_count = (unsigned)paths + 1;
    return UCS_OK;
}

/* ---- UCT: one component, with one memory domain, with one transport ---- */

static ucs_status_t query_components(uct_component_h **components, unsigned *count) {
    static uct_component_h only;
    *components = &only, *count = 1;
    return UCS_OK;
}

static ucs_status_t component_query(uct_component_h component, uct_component_attr_t *attr) {
    (void)component;
    snprintf(attr->name, sizeof attr->name, "ib");
    attr->md_resource_count = 1;
    if (attr->field_mask & UCT_COMPONENT_ATTR_FIELD_MD_RESOURCES)
        attr->md_resources[0] = (uct_md_resource_desc_t){ADAPTER};
    return UCS_OK;
}

static ucs_status_t md_config_read(uct_component_h component, const char *prefix, const char *file,
                                   uct_md_config_t **config) {
    (void)component, (void)prefix, (void)file;
    *config = NULL;
    return UCS_OK;
}

static ucs_status_t md_open(uct_component_h component, const char *name,
                            const uct_md_config_t *config, uct_md_h *domain) {
    (void)component, (void)name, (void)config;
    *domain = NULL;
    return UCS_OK;
}

static ucs_status_t md_query_tl_resources(uct_md_h domain, uct_tl_resource_desc_t **resources,
                                          unsigned *count) {
    static uct_tl_resource_desc_t ports[PORTS] = {{.tl_name = TRANSPORT, .dev_name = ADAPTER ":1"},
                                                  {.tl_name = TRANSPORT, .dev_name = ADAPTER ":2"}};
    (void)domain;
    *resources = ports, *count = PORTS;
    return UCS_OK;
}

static void release_component_list(uct_component_h *components) { (void)components; }
static void config_release(void *config) { (void)config; }
static void md_close(uct_md_h domain) { (void)domain; }
static void release_tl_resource_list(uct_tl_resource_desc_t *resources) { (void)resources; }

void simulate_devices(void) {
    minor_version = (unsigned)setting("SIMULATED_NIC_UCX_MINOR", FIRST_WITH_SOUND_WEAK_FENCE);
    paths = setting("SIMULATED_NIC_PATHS", 2);
    simulated.ucp_get_version = get_version;
    simulated.ucp_get_version_string = get_version_string;
    simulated.ucp_init_version = init_version;
    simulated.ucp_config_modify = config_modify;
    simulated.ucp_context_query = context_query;
    simulated.ucp_context_print_info = context_print_info;
    simulated.ucp_ep_query = ep_query;
    simulated.uct_query_components = query_components;
    simulated.uct_component_query = component_query;
    simulated.uct_md_config_read = md_config_read;
    simulated.uct_md_open = md_open;
    simulated.uct_md_query_tl_resources = md_query_tl_resources;
    simulated.uct_release_component_list = release_component_list;
    simulated.uct_config_release = config_release;
    simulated.uct_md_close = md_close;
    simulated.uct_release_tl_resource_list = release_tl_resource_list;
}
