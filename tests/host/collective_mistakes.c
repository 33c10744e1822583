// Each mistake with a team, a collective or a lock ends the job with a line that names it.
// test: pes=5 args=absent paths=mapped,mixed env=FARSHMEM_TIMEOUT=1.5 status=1 says="shmem_barrier_all: timed out after 1.5 s waiting for PEs 2, 3: 2 of 5 have not arrived"
// test: paths=mapped args=absent-from-set env=FARSHMEM_TIMEOUT=0.2 status=1 says="waiting for PE 1 to join the active set"
// test: paths=mapped args=held-lock env=FARSHMEM_TIMEOUT=0.2 status=1 says="shmem_set_lock: timed out" says="behind PE 0"
// test: paths=mapped,network args=other-call status=1 says="the call is" says="a reduction" says="a sync or barrier"
// test: paths=mapped,network args=extra-barrier status=1 says="the call is" says="shmem_finalize" says="a sync or barrier"
// test: paths=mapped args=other-allocation status=1 says="an allocation or free" says="a sync or barrier"
// test: paths=mapped,network args=other-shape status=1 says="xrange is"
// test: paths=mapped,network args=two-threads status=1 says="another thread is in" says="on the same team"
// test: paths=mapped args=other-triplet status=1 says="has start 0, stride 1 and size 2, but PE 1's has 1, 1 and 1"
// test: pes=1 paths=mapped args=dead-team status=1 says="shmem_team_sync: team 0x10007 was destroyed"
// test: pes=1 paths=mapped args=no-team status=1 says="team is SHMEM_TEAM_INVALID"
// test: pes=1 paths=mapped args=early-gpu-team status=1 says="exists only after a GPU allocation"
// test: pes=1 paths=mapped args=destroy-world status=1 says="team 0 is predefined"
// test: pes=1 paths=mapped args=mask status=1 says="config_mask 0x2 has unknown bits"
// test: pes=1 paths=mapped args=unknown-id status=1 says="id 0x7 is not from shmemx_team_get_uniqueid"
// test: paths=mapped args=same-rank status=1 says="gave rank 0 for this id too"
// test: paths=mapped args=absent-rank env=FARSHMEM_TIMEOUT=0.2 status=1 says="waiting for rank 1"
// test: pes=1 paths=mapped args=root status=1 says="shmem_long_broadcast: PE_root 1 is outside 0..0"
// test: pes=1 paths=mapped args=private status=1 says="shmem_long_fcollect: source" says="symmetric"
// test: pes=1 paths=mapped args=overlap,broadcast-overlap status=1 says="overlap; they must be the same, or 16 bytes apart"
// test: paths=mapped args=alltoall-overlap status=1 says="overlap; they must be 8000 bytes apart"
// test: pes=1 paths=mapped args=stride status=1 says="sst is 0; it must be at least 1"
// test: pes=1 paths=mapped args=set status=1 says="PE_start 0, logPE_stride 1 and PE_size 2 do not name PEs within 0..0"
// test: paths=mapped args=outsider status=1 says="only the active set may call"
// test: paths=mapped args=dirty-sync status=1 says="pSync holds 7"
// test: pes=1 paths=mapped args=lock-twice status=1 says="is held by this PE already"
// test: pes=1 paths=mapped args=clear-free-lock status=1 says="is not held by this PE"
// test: pes=1 paths=mapped args=after-finalize status=1 says="shmem_barrier_all:" says="shmem_finalize"
#include <pthread.h>
#include <unistd.h>

#include "support/expect.h"
#include "support/polling_barrier.h"

static const char *mistake;
static long data[2000], work[SHMEM_SYNC_SIZE], lock;

static bool is(const char *name) { return strcmp(mistake, name) == 0; }

static void hang(int me) {
    if (is("absent")) {
        polling_barrier();
        if (me == 2 || me == 3) sleep(20);
        shmem_barrier_all();
    } else if (is("absent-from-set")) {
        if (me == 1) sleep(20);
        shmem_barrier(0, 0, 2, work);
    } else if (is("held-lock")) {
        if (me == 0) shmem_set_lock(&lock);
        polling_barrier();
        if (me == 0) sleep(20);
        shmem_set_lock(&lock);
    }
}

static void misuse_team(int me) {
    shmem_team_t team, successor;
    if (is("dead-team")) {
        shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 1, NULL, 0, &team);
        shmem_team_destroy(team);
        shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 1, NULL, 0, &successor);
        shmem_team_sync(team);
    }
    if (is("no-team")) shmem_team_sync(SHMEM_TEAM_INVALID);
    if (is("early-gpu-team")) shmem_team_n_pes(SHMEMX_TEAM_SAME_GPU);
    if (is("destroy-world")) shmem_team_destroy(SHMEM_TEAM_WORLD);
    if (is("other-triplet"))
        shmem_team_split_strided(SHMEM_TEAM_WORLD, me, 1, 2 - me, NULL, 0, &team);
    if (is("other-shape"))
        shmem_team_split_2d(SHMEM_TEAM_WORLD, 1 + me, NULL, 0, &team, NULL, 0, &successor);
    if (is("mask")) shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 1, NULL, 2, &team);
}

static void misuse_id(int me) {
    static uint64_t id;
    shmem_team_t team;
    if (is("unknown-id")) shmemx_team_init(7, 1, 0, NULL, 0, &team);
    if (!is("same-rank") && !is("absent-rank")) return;
    shmemx_team_get_uniqueid(&id);
    if (is("same-rank")) shmem_uint64_broadcast(SHMEM_TEAM_WORLD, &id, &id, 1, 0);
    if (me == 1 && is("absent-rank")) sleep(20);
    shmemx_team_init(id, 2, 0, NULL, 0, &team);
}

static void misuse_collective(int me) {
    long on_stack = 0;
    if (is("other-call") && me == 0) shmem_sync_all();
    if (is("other-call") && me == 1) shmem_long_sum_reduce(SHMEM_TEAM_WORLD, data, data, 1);
    if (is("other-allocation") && me == 0) shmem_malloc(8);
    if (is("other-allocation") && me == 1) shmem_barrier_all();
    if (is("extra-barrier") && me == 0) shmem_barrier_all();
    if (is("root")) shmem_long_broadcast(SHMEM_TEAM_WORLD, data, data, 1, 1);
    if (is("private")) shmem_long_fcollect(SHMEM_TEAM_WORLD, data, &on_stack, 1);
    if (is("overlap")) shmem_long_sum_reduce(SHMEM_TEAM_WORLD, data, data + 1, 2);
    if (is("broadcast-overlap")) shmem_long_broadcast(SHMEM_TEAM_WORLD, data, data + 1, 2, 0);
    if (is("alltoall-overlap")) shmem_long_alltoall(SHMEM_TEAM_WORLD, data, data + 500, 500);
    if (is("stride")) shmem_long_alltoalls(SHMEM_TEAM_WORLD, data, data + 9, 1, 0, 1);
    if (is("set")) shmem_barrier(0, 1, 2, work);
    if (is("outsider")) shmem_barrier(0, 0, 1, work);
    if (is("dirty-sync")) {
        for (int i = 0; i < SHMEM_SYNC_SIZE; i++) work[i] = 7;
        shmem_barrier_all();
        if (me == 0) shmem_barrier(0, 0, 2, work);
    }
}

static void *sum_over_world(void *unused) {
    shmem_long_sum_reduce(SHMEM_TEAM_WORLD, data, data, 1);
    return unused;
}

/* PE 1 stays away, so that neither of PE 0's calls can end before the other begins. */
static void share_team_between_threads(int me) {
    pthread_t thread;
    if (me == 1) sleep(20);
    EXPECT_EQ(pthread_create(&thread, NULL, sum_over_world, NULL), 0);
    shmem_barrier_all();
}

int main(int argc, char **argv) {
    EXPECT_EQ(argc, 2);
    mistake = argv[1];
    shmem_init();
    hang(shmem_my_pe());
    misuse_team(shmem_my_pe());
    if (is("two-threads")) share_team_between_threads(shmem_my_pe());
    misuse_id(shmem_my_pe());
    misuse_collective(shmem_my_pe());
    for (int i = 0; i < 2 && is("lock-twice"); i++) shmem_set_lock(&lock);
    if (is("clear-free-lock")) shmem_clear_lock(&lock);
    shmem_finalize();
    if (is("after-finalize")) shmem_barrier_all();
    return 0;
}
