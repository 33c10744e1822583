#include "transport/net/region.h"

#include <stdlib.h>
#include <string.h>

#include "transport/net/peer.h"

struct region {
    struct region *next;
    enum fsh_kind kind;
    size_t offset, bytes;
    struct fsh_ucx_region *registration; /* NULL until its kind is offered */
    void *key;
    size_t key_bytes;
};

static struct region *regions;
static bool is_offered[FSH_KINDS], gpu_needs_read_back;

static bool offer(struct region *region, const char **reason) {
    if (!is_offered[region->kind] || region->registration) return true;
    char *address = fsh_segments[region->kind].base + region->offset;
    bool on_gpu = region->kind == FSH_GPU_HEAP;
    region->registration = fsh_ucx_register(address, region->bytes, on_gpu, reason);
    if (!region->registration) return false;

    struct fsh_key_header header = {region->offset, region->bytes, (uintptr_t)address,
                                    on_gpu && gpu_needs_read_back};
    size_t packed_bytes;
    const void *packed = fsh_ucx_packed_key(region->registration, &packed_bytes);
    region->key_bytes = sizeof header + packed_bytes;
    region->key = fsh_net_allocate(region->key_bytes);
    memcpy(region->key, &header, sizeof header);
    memcpy((char *)region->key + sizeof header, packed, packed_bytes);
    return true;
}

static bool offer_all(const char **reason) {
    for (struct region *region = regions; region; region = region->next)
        if (!offer(region, reason)) return false;
    return true;
}

bool fsh_regions_offer_host_memory(const char **reason) {
    is_offered[FSH_HOST_HEAP] = is_offered[FSH_STATIC_DATA] = true;
    return offer_all(reason);
}

bool fsh_regions_offer_gpu_heap(bool needs_read_back, const char **reason) {
    gpu_needs_read_back = needs_read_back;
    is_offered[FSH_GPU_HEAP] = true;
    return is_offered[FSH_GPU_HEAP] = offer_all(reason);
}

bool fsh_region_add(enum fsh_kind kind, size_t offset, size_t bytes, const char **reason) {
    if (bytes == 0) return true;
    struct region *region = fsh_net_allocate(sizeof *region);
    *region = (struct region){.next = regions, .kind = kind, .offset = offset, .bytes = bytes};
    if (!offer(region, reason)) {
        free(region);
        return false;
    }
    regions = region;
    return true;
}

static void drop(struct region **place) {
    struct region *region = *place;
    *place = region->next;
    if (region->registration) fsh_ucx_unregister(region->registration);
    free(region->key);
    free(region);
}

void fsh_region_remove(enum fsh_kind kind, size_t offset) {
    for (struct region **place = &regions; *place; place = &(*place)->next)
        if ((*place)->kind == kind && (*place)->offset == offset) {
            drop(place);
            return;
        }
}

void fsh_regions_close(void) {
    while (regions) drop(&regions);
    memset(is_offered, 0, sizeof is_offered);
}

static const struct region *find(enum fsh_kind kind, size_t offset) {
    const struct region *region = regions;
    while (region && (region->kind != kind || offset - region->offset >= region->bytes))
        region = region->next;
    return region;
}

const void *fsh_region_key(enum fsh_kind kind, size_t offset, size_t *bytes) {
    const struct region *region = find(kind, offset);
    *bytes = region ? region->key_bytes : 0;
    return region ? region->key : NULL;
}

struct fsh_ucx_region *fsh_region_at(enum fsh_kind kind, size_t offset, size_t *left) {
    const struct region *region = find(kind, offset);
    if (!region) return NULL;
    *left = region->offset + region->bytes - offset;
    return region->registration;
}
