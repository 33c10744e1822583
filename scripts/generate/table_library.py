"""The routines without a type: starting, memory, teams, contexts, and what is deprecated."""

from dataclasses import replace

import table_atomics
import table_collectives
import table_waits
from model import HANDWRITTEN, Routine, Topic


def _ours(signature: str, doc: str, kernel: str = "") -> Routine:
    """A routine that NVSHMEM lacks, or has with another meaning."""
    return Routine(signature, doc, kernel=kernel, in_nvshmem=False)


def _extension(signature: str, doc: str, kernel: str = "") -> Routine:
    return replace(_ours(signature, doc, kernel), is_extension=True)


LIBRARY = Topic(
    "library",
    "Starting, ending and queries",
    (),
    (
        _ours("void init()", "Starts the library. Collective. Calls may nest."),
        _ours(
            "int init_thread(int requested, int *provided)",
            "As shmem_init, but returns non-zero on failure. Any thread level can be had.",
        ),
        _ours("void finalize()", "Ends what the matching init began, after a barrier."),
        _ours("void query_initialized(int *initialized)", "Whether the library is running."),
        _ours("void query_thread(int *provided)", "The level of thread support."),
        Routine(
            "void global_exit(int status)",
            "Ends every PE, with this exit status. Any one PE may call it.",
            kernel="farshmem::global_exit(__func__, status)",
            never_returns=True,
        ),
        Routine("int my_pe()", "This PE's number.", kernel="farshmem::my_pe(__func__)"),
        Routine("int n_pes()", "How many PEs there are.", kernel="farshmem::n_pes(__func__)"),
        _ours("int pe_accessible(int pe)", "1 if there is such a PE, else 0."),
        _ours("void info_get_version(int *major, int *minor)", "The version of the standard."),
        _ours("void info_get_name(char *name)", "Copies SHMEM_VENDOR_STRING to `name`."),
        Routine(
            "void pcontrol(int level, ...)",
            "Does nothing: it is for a profiler to replace.",
            host="(void)level",
            in_nvshmem=False,
        ),
        _extension(
            "int gpu_start()",
            "Starts the GPU side now, on the current device or else one chosen by local rank. "
            "Collective. Returns 0, or non-zero on every PE after saying why.",
        ),
    ),
)

MEMORY = Topic(
    "memory",
    "Symmetric memory",
    (),
    (
        _ours(
            "void *malloc(size_t size)",
            "Allocates on the host heap. Collective, as all allocation is: every PE passes the "
            "same size, and all get NULL if one lacks the memory or the size is 0.",
        ),
        _ours("void *calloc(size_t count, size_t size)", "Allocates zeros on the host heap."),
        _ours("void *align(size_t alignment, size_t size)", "Allocates aligned to a power of two."),
        _ours("void *malloc_with_hints(size_t size, long hints)", "As shmem_malloc."),
        _ours("void *realloc(void *ptr, size_t size)", "Resizes a block of either heap."),
        _ours("void free(void *ptr)", "Frees a block of either heap."),
        _extension(
            "void *gpu_malloc(size_t size)",
            "Allocates on the GPU heap, and starts the GPU side if need be. The CPU must not "
            "dereference the result.",
        ),
        _extension("void *gpu_calloc(size_t count, size_t size)", "Zeros on the GPU heap."),
        _extension("void *gpu_align(size_t alignment, size_t size)", "Aligned, on the GPU heap."),
        Routine(
            "void *ptr(const void *dest, int pe)",
            "The address by which loads and stores reach `dest` on `pe`, or NULL if there is none. "
            "For the GPU heap it is a GPU address.",
            kernel="farshmem::pointer(dest, pe)",
        ),
        _ours(
            "int addr_accessible(const void *addr, int pe)",
            "1 if `addr` is symmetric and there is such a PE, else 0.",
        ),
        _extension(
            "shmemx_path_t path(const void *symmetric_address, int pe)",
            "How data reaches that address on `pe`.",
            "(shmemx_path_t)farshmem::path(symmetric_address, pe)",
        ),
    ),
)


def _configuration(axis: str) -> str:
    return f"const shmem_team_config_t *{axis}_config, long {axis}_mask, shmem_team_t *{axis}_team"


TEAMS = Topic(
    "teams",
    "Teams",
    (),
    (
        Routine(
            "int team_my_pe(shmem_team_t team)",
            "This PE's number in the team; -1 for SHMEM_TEAM_INVALID.",
            kernel="farshmem::team_my_pe(__func__, team)",
        ),
        Routine(
            "int team_n_pes(shmem_team_t team)",
            "The size of the team; -1 for SHMEM_TEAM_INVALID.",
            kernel="farshmem::team_n_pes(__func__, team)",
        ),
        Routine(
            "int team_translate_pe(shmem_team_t src_team, int src_pe, shmem_team_t dest_team)",
            "The number in one team of another team's member, or -1.",
            kernel="farshmem::team_translate_pe(__func__, src_team, src_pe, dest_team)",
        ),
        _ours(
            "void *team_ptr(shmem_team_t team, const void *dest, int pe)",
            "As shmem_ptr, for a member of a team.",
            "farshmem::team_ptr(__func__, team, dest, pe)",
        ),
        _ours(
            "int team_get_config(shmem_team_t team, long config_mask, shmem_team_config_t *config)",
            "Reads the fields that the mask names.",
        ),
        _ours(
            "int team_split_strided(shmem_team_t parent_team, int start, int stride, int size, "
            "const shmem_team_config_t *config, long config_mask, shmem_team_t *new_team)",
            "Makes a team of the parent's members start, start + stride and so on; the others get "
            "SHMEM_TEAM_INVALID. Collective over the parent. Returns 0 on success.",
        ),
        _ours(
            "int team_split_2d(shmem_team_t parent_team, int xrange, "
            f"{_configuration('xaxis')}, {_configuration('yaxis')})",
            "Lays the parent out in rows of `xrange`, and makes each row and each column a team.",
        ),
        _extension(
            "int team_get_uniqueid(uint64_t *id)",
            "Gives an id for one shmemx_team_init, which the caller passes to the members. Local.",
        ),
        _extension(
            "int team_init(uint64_t id, int size, int rank, const shmem_team_config_t *config, "
            "long config_mask, shmem_team_t *new_team)",
            "Makes a team of any PEs in any order: the `size` PEs that give this id, each with a "
            "rank of its own. Collective over those PEs only. Returns 0 on success.",
        ),
        Routine("void team_destroy(shmem_team_t team)", "Frees a team and its contexts."),
    ),
)

CONTEXTS = Topic(
    "contexts",
    "Contexts and sessions",
    (),
    (
        _ours(
            "int ctx_create(long options, shmem_ctx_t *ctx)",
            "Makes a context on the world team. Local. Returns 0 on success.",
        ),
        _ours(
            "int team_create_ctx(shmem_team_t team, long options, shmem_ctx_t *ctx)",
            "Makes a context whose calls number PEs as the team does.",
        ),
        _ours("void ctx_destroy(shmem_ctx_t ctx)", "A quiet, then frees the context."),
        _ours("int ctx_get_team(shmem_ctx_t ctx, shmem_team_t *team)", "The context's team."),
        _ours(
            "void ctx_session_start(shmem_ctx_t ctx, long options, "
            "const shmem_ctx_session_config_t *config, long config_mask)",
            "A hint that a run of operations follows. Small ones are batched with or without it.",
        ),
        _ours("void ctx_session_stop(shmem_ctx_t ctx)", "Sends what is batched, without waiting."),
    ),
)


def _unprefixed(signature: str, successor: str, arguments: str | None = None) -> Routine:
    host = HANDWRITTEN if arguments is None else f"{successor}({arguments})"
    return Routine(signature, f"Use {successor}.", host=host, in_nvshmem=False, prefix="")


DEPRECATED = Topic(
    "deprecated",
    "Deprecated routines",
    ("api/atomics.h", "api/bits.h", "api/check.h", "api/collectives.h", "api/waits.h"),
    (
        _unprefixed("void start_pes(int npes)", "shmem_init"),
        _unprefixed("int _my_pe()", "shmem_my_pe", ""),
        _unprefixed("int _num_pes()", "shmem_n_pes", ""),
        _unprefixed("void *shmalloc(size_t size)", "shmem_malloc", "size"),
        _unprefixed("void shfree(void *ptr)", "shmem_free", "ptr"),
        _unprefixed("void *shrealloc(void *ptr, size_t size)", "shmem_realloc", "ptr, size"),
        _unprefixed(
            "void *shmemalign(size_t alignment, size_t size)", "shmem_align", "alignment, size"
        ),
        *table_atomics.OLD_NAMES,
        *table_waits.OLD_NAMES,
        *table_collectives.OLD_NAMES,
    ),
)
