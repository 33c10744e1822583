// Teams until the slots run out: the split that fails does so everywhere, and the job goes on.
// test: pes=2 paths=mapped says="have no free slot in common"
#include "support/expect.h"

enum { TOGETHER = 1000, AT_LEAST = 32000, AT_MOST = 1 << 16 };

static int copy(shmem_team_t parent, shmem_team_t *team) {
    return shmem_team_split_strided(parent, 0, 1, shmem_team_n_pes(parent), NULL, 0, team);
}

int main(void) {
    static int value;
    shmem_team_t teams[TOGETHER], alone, x, y;
    shmem_init();
    for (int i = 0; i < TOGETHER; i++) EXPECT_EQ(copy(SHMEM_TEAM_WORLD, &teams[i]), 0);

    /* PE 1 alone uses up its slots. */
    EXPECT_EQ(shmem_team_split_strided(SHMEM_TEAM_WORLD, 1, 0, 1, NULL, 0, &alone), 0);
    int count = TOGETHER;
    while (alone != SHMEM_TEAM_INVALID && copy(alone, &x) == 0) EXPECT(++count < AT_MOST);
    EXPECT(alone == SHMEM_TEAM_INVALID || count >= AT_LEAST);
    EXPECT(copy(SHMEM_TEAM_WORLD, &x) != 0);
    EXPECT_EQ(x, SHMEM_TEAM_INVALID);

    for (int i = 0; i < TOGETHER; i++) {
        value = i + shmem_my_pe();
        shmem_int_sum_reduce(teams[i], &value, &value, 1);
        EXPECT_EQ(value, 2 * i + 1);
    }

    /* With room for one of a grid's two teams, neither is made, and the room remains. */
    shmem_team_destroy(teams[100]);
    EXPECT(shmem_team_split_2d(SHMEM_TEAM_WORLD, 2, NULL, 0, &x, NULL, 0, &y) != 0);
    EXPECT(x == SHMEM_TEAM_INVALID && y == SHMEM_TEAM_INVALID);
    EXPECT_EQ(copy(SHMEM_TEAM_WORLD, &x), 0);
    EXPECT(x != teams[100]);
    EXPECT_EQ(shmem_team_sync(x), 0);
    shmem_finalize();
    return 0;
}
