/* Teams and collective calls, as the host library and device code share them. */
#pragma once

#include "state.h"
#include "types.h"

#ifdef __CUDACC__
#define FARSHMEM_SHARED_INLINE __host__ __device__ static inline
#else
#define FARSHMEM_SHARED_INLINE static inline
#endif

/* A team's slot is the same on all its members, and fixes where its scratch lies. So a team can be
 * made by any subset of the PEs, or before the GPU side starts, with nothing to allocate. */
enum {
    FARSHMEM_PREDEFINED_TEAMS = 7,
    FARSHMEM_TEAM_SLOTS = 4096,
    FARSHMEM_LARGE_SLOTS = 32, /* the lowest, which have more scratch */
    FARSHMEM_LARGE_SCRATCH = 128 << 10,
    FARSHMEM_SMALL_SCRATCH = 1536,
    FARSHMEM_WIDE_INBOXES = 7, /* for three predefined teams, and the program's first four */
    FARSHMEM_WIDE_INBOX = 2 << 20,
    FARSHMEM_POOL_BUFFERS = 2,                    /* lent to teams for long calls */
    FARSHMEM_POOL_BYTES = (8 << 20) + (32 << 10), /* a power of two remains beside the signals */
    FARSHMEM_MAX_CREW = 64,                       /* the blocks of a call on a stream */
    FARSHMEM_SPARE_BUFFERS = 128, /* lent to teams with a small scratch when the pool is in use */
    FARSHMEM_SPARE_BYTES = 64 << 10,

    FARSHMEM_FLAT_MEMBERS = 72, /* an NVLink rack */
    FARSHMEM_HOP_MEMBERS = 16,  /* the largest tree in which each member sends to all others */
    FARSHMEM_SIGNAL_WORDS = 80,
    FARSHMEM_LOCAL_CHILDREN = 7,
    FARSHMEM_NODE_CHILDREN = 4,
    FARSHMEM_LINKS = 1 + FARSHMEM_LOCAL_CHILDREN + FARSHMEM_NODE_CHILDREN
};

enum farshmem_team_shape {
    FARSHMEM_SHAPE_TREE, /* any team: neighbours in a tree talk by put with signal */
    FARSHMEM_SHAPE_FLAT, /* all map each other, at an even pitch, and talk by loads and stores */
    FARSHMEM_SHAPE_FLAT_PCIE /* the same, where reading a peer is slow */
};

/* An edge of the tree. Link 0 leads to the parent, and the rest to the children, by rising rank. A
 * member's subtree holds consecutive ranks, starting with its own. */
struct farshmem_link {
    int32_t pe;
    int32_t rank;
    int32_t back; /* the number of this link at its other end */
};

/* What the inline collectives need of a team, in three vector loads. Only kernels change the two
 * counters, so a replayed graph goes on from where the last run stopped. */
struct farshmem_team_head {
    int32_t handle;
    int32_t size; /* 0: the slot is empty */
    int32_t rank;
    uint32_t shape;
    int64_t pitch;  /* flat: from one member's copy of an address to the next one's */
    uint64_t steps; /* tree: what signals carry; every member counts the same calls and steps */
    char *scratch;
    uint32_t packet_bytes; /* the most that one member can send another as packets; 0 in a tree */
    uint32_t exchanges;    /* so far: of packets, or a tree's calls of one hop */
};

/* The last sum of one number from each member. */
struct farshmem_prefix_sum {
    uint64_t term;            /* this member's */
    uint64_t before, through; /* the sums of the lower ranks, without and with this one's subtree */
    uint64_t total;
};

/* The words of a call's signature. Members must agree about all but the last two. */
enum {
    FARSHMEM_SIGNATURE_OPERATION, /* see farshmem_operation */
    FARSHMEM_SIGNATURE_BYTES,
    FARSHMEM_SIGNATURE_DEST_STRIDE,
    FARSHMEM_SIGNATURE_SOURCE_STRIDE,
    FARSHMEM_SIGNATURE_DEST, /* this and the next are offsets in the heap */
    FARSHMEM_SIGNATURE_SOURCE,
    FARSHMEM_SIGNATURE_WORDS
};

/* In place of an offset. The heap starts with the teams, so no buffer has it. */
enum { FARSHMEM_OFF_THE_HEAP = 1 };

/* A signature's first word. Fields that mean nothing to the kind are zero. */
struct farshmem_operation {
    uint8_t kind, type, op;
    uint8_t is_running;
    uint32_t root_or_width; /* of a broadcast, or of a strided all-to-all */
};

/* How the blocks of one kernel share a call; see device/kernels/crew.cuh. Zero between calls. */
struct farshmem_crew {
    uint64_t tickets, returned;
    uint32_t departed, gate;
};

/* What a PE knows of a team. */
struct __attribute__((aligned(128))) farshmem_team {
    struct farshmem_team_head head;
    struct farshmem_prefix_sum prefix_sum;
    const int32_t *list;   /* or NULL */
    int32_t start, stride; /* rank r is PE start + r * stride, or that entry of `list` */
    uint32_t scratch_bytes;
    uint32_t finished; /* the sequence number of the last call from the host that has ended */
    int32_t subtree_end, n_links;
    struct farshmem_link links[FARSHMEM_LINKS];
    uint64_t signature[FARSHMEM_SIGNATURE_WORDS]; /* of the running call; else the first is 0 */
    uint32_t may_borrow_spare;
    char *inbox; /* for calls too long for `scratch` to take as packets, or NULL */
    uint32_t inbox_bytes;
    uint32_t hop_bytes;   /* the most that one member can send another there, in one hop */
    uint32_t local_size;  /* tree: every run of this many ranks map each other's heaps */
    uint32_t node_size;   /* the same, if each such run is also a node's; else 1 */
    uint32_t verdicts[2]; /* see device/coll/opening.cuh */
    struct farshmem_crew crew;
    uint32_t lone_exchange; /* see device/coll/lone_threads.cuh */
};

/* The start of every GPU heap. */
struct farshmem_teams {
    struct farshmem_team records[FARSHMEM_TEAM_SLOTS];
    uint32_t pool_locks[FARSHMEM_POOL_BUFFERS], pad[128 - FARSHMEM_POOL_BUFFERS];
    uint32_t spare_locks[FARSHMEM_SPARE_BUFFERS];
    uint64_t signals[FARSHMEM_TEAM_SLOTS][FARSHMEM_SIGNAL_WORDS];
    uint32_t pool_signals[FARSHMEM_POOL_BUFFERS][FARSHMEM_MAX_CREW][FARSHMEM_FLAT_MEMBERS];
    char large_scratch[FARSHMEM_LARGE_SLOTS][FARSHMEM_LARGE_SCRATCH];
    char small_scratch[FARSHMEM_TEAM_SLOTS - FARSHMEM_LARGE_SLOTS][FARSHMEM_SMALL_SCRATCH];
    char wide_inboxes[FARSHMEM_WIDE_INBOXES][FARSHMEM_WIDE_INBOX];
    char pool[FARSHMEM_POOL_BUFFERS][FARSHMEM_POOL_BYTES];
    /* They save trips over the network, so a job on one node leaves them out of the heap. */
    char spares[FARSHMEM_SPARE_BUFFERS][FARSHMEM_SPARE_BYTES];
};

enum farshmem_collective_kind {
    FARSHMEM_SYNC,
    FARSHMEM_BARRIER,
    FARSHMEM_BROADCAST,
    FARSHMEM_COLLECT,
    FARSHMEM_FCOLLECT,
    FARSHMEM_ALLTOALL,
    FARSHMEM_ALLTOALL_STRIDED,
    FARSHMEM_ALLTOALLV,
    FARSHMEM_REDUCE, /* the kinds from here on do arithmetic */
    FARSHMEM_REDUCE_SCATTER,
    FARSHMEM_INCLUSIVE_SCAN,
    FARSHMEM_EXCLUSIVE_SCAN
};

/* One call. */
struct farshmem_collective {
    char *dest;
    const char *source;
    uint64_t bytes; /* from one member to one other; in an alltoallv, of one row */
    int32_t team;
    uint8_t kind;
    uint8_t type, op;   /* arithmetic */
    uint8_t skips_root; /* broadcast: the root's `dest` stays as it is */
    int32_t root;
    uint32_t width; /* strided: of an element, in which the strides are counted */
    int64_t dest_stride, source_stride;
    uint32_t sequence; /* if not 0, the call leaves this in the record when it ends */
};

/* The further arguments of an alltoallv. Each array has an entry for each member. */
struct farshmem_rows {
    const int64_t *send_counts;
    int64_t *recv_counts;
    uint64_t dest_rows;
};

/* An alltoallv takes two words of the team's scratch for each member. */
enum { FARSHMEM_ALLTOALLV_SCRATCH = 2 * sizeof(uint64_t), FARSHMEM_ROW_COUNT_BITS = 48 };

/* A range of bytes in a buffer. */
struct farshmem_span {
    size_t begin, bytes;
};

/* One of `count` parts. All but the last are whole cache lines long, and some may be empty. */
FARSHMEM_SHARED_INLINE struct farshmem_span farshmem_part_of(size_t bytes, unsigned index,
                                                             unsigned count) {
    const size_t each = ((bytes + count - 1) / count + 127) & ~(size_t)127;
    const size_t begin = each * index < bytes ? each * index : bytes;
    const struct farshmem_span part = {begin, each < bytes - begin ? each : bytes - begin};
    return part;
}

/* How many bytes of each buffer a call touches. A collect's `dest` has the other members' too. */
struct farshmem_extents {
    uint64_t dest, source;
};

FARSHMEM_SHARED_INLINE struct farshmem_extents
farshmem_extents_of(unsigned kind, const struct farshmem_collective *c, int members) {
    const uint64_t all = c->bytes * (unsigned)members;
    struct farshmem_extents extents = {c->bytes, c->bytes};
    if (kind == FARSHMEM_ALLTOALL || kind == FARSHMEM_FCOLLECT) extents.dest = all;
    if (kind == FARSHMEM_ALLTOALL || kind == FARSHMEM_REDUCE_SCATTER) extents.source = all;
    if (kind == FARSHMEM_ALLTOALL_STRIDED && all) {
        extents.dest = (all - c->width) * (uint64_t)c->dest_stride + c->width;
        extents.source = (all - c->width) * (uint64_t)c->source_stride + c->width;
    }
    return extents;
}

/* Whether `dest` and `source` overlap in a way that no collective allows. */
FARSHMEM_SHARED_INLINE int farshmem_buffers_clash(unsigned kind,
                                                  const struct farshmem_collective *c,
                                                  struct farshmem_extents extents, int rank) {
    const uint64_t gap = (uintptr_t)c->source - (uintptr_t)c->dest;
    if (kind == FARSHMEM_ALLTOALL_STRIDED) return gap == 0 && c->bytes; /* these may interleave */
    if (gap == 0 || (kind == FARSHMEM_FCOLLECT && gap == (unsigned)rank * c->bytes)) return 0;
    return gap < extents.dest || -gap < extents.source;
}

/* The public call's name, for error messages, as an argument of the library's kernels. */
struct farshmem_call_name {
    char text[64];
};
