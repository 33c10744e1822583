/* The parts of nvshmem.h that are more than another name for a routine. */
// test: pes=4 paths=mapped
// test: pes=4 paths=mixed on=gpu,emulator
#include <nvshmem.h>
#include <nvshmemx.h>

#include "support/expect.h"

static void test_versions(void) {
    int major = 0;
    int minor = 0;
    int patch = 0;
    char name[NVSHMEM_MAX_NAME_LEN];
    nvshmemx_vendor_get_version_info(&major, &minor, &patch);
    EXPECT_EQ(major * 10000 + minor * 100 + patch, NVSHMEM_VENDOR_VERSION);
    nvshmem_info_get_version(&major, &minor);
    EXPECT(major == 1 && minor == 6);
    nvshmem_info_get_name(name);
    EXPECT(strcmp(name, "farshmem") == 0);
}

static void test_teams(void) {
    nvshmem_team_config_t config = NVSHMEM_TEAM_CONFIG_INITIALIZER;
    nvshmem_team_t row = NVSHMEM_TEAM_INVALID;
    nvshmem_team_t column = NVSHMEM_TEAM_INVALID;
    config.num_contexts = 3;
    EXPECT_EQ(nvshmem_team_split_2d(NVSHMEM_TEAM_WORLD, 2, NULL, 0, &row, &config,
                                    NVSHMEM_TEAM_CONFIG_MASK_NUM_CONTEXTS, &column),
              0);
    EXPECT_EQ(nvshmem_team_my_pe(row), nvshmem_my_pe() % 2);
    nvshmem_team_get_config(row, &config);
    EXPECT_EQ(config.num_contexts, 0);
    nvshmem_team_get_config(column, &config);
    EXPECT_EQ(config.num_contexts, 3);
    EXPECT_EQ(nvshmem_sync(row), 0);
    nvshmem_team_destroy(row);

    EXPECT_EQ(nvshmem_team_split_strided(column, 1, 1, 1, NULL, 0, &row), 0);
    EXPECT_EQ(nvshmem_team_n_pes(row), nvshmem_my_pe() < 2 ? -1 : 1);
}

static void test_memory(long *cells) {
    EXPECT(nvshmemx_mc_ptr(NVSHMEM_TEAM_WORLD, cells) == NULL);
    nvshmem_long_p(cells, 7, next_pe());
    nvshmem_barrier_all();
    cells = nvshmem_realloc(cells, 1 << 20);
    EXPECT_EQ(nvshmem_long_g(cells, nvshmem_my_pe()), 7);
    EXPECT_EQ(nvshmem_team_n_pes(NVSHMEM_TEAM_SHARED), nvshmem_team_n_pes(NVSHMEMX_TEAM_NODE));
    nvshmem_free(cells);
}

int main(void) {
    nvshmem_init();
    test_versions();
    test_teams();
    long *cells = nvshmem_realloc(NULL, 64);
    if (cells) test_memory(cells);
    nvshmem_finalize();
    return 0;
}
