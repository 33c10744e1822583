/* from_id PE FILE work|idle: one of two PEs, which pass a unique id in a file. */
#include <unistd.h>

#include "support/expect.h"

static void pass_id(shmemx_uniqueid_t *id, int pe, const char *path) {
    if (pe == 0) EXPECT_EQ(shmemx_get_uniqueid(id), 0);
    FILE *file = fopen(path, pe == 0 ? "w" : "r");
    EXPECT(file != NULL);
    EXPECT_EQ(pe == 0 ? fwrite(id, sizeof *id, 1, file) : fread(id, sizeof *id, 1, file), 1);
    fclose(file);
}

int main(int argc, char **argv) {
    static long arrived;
    EXPECT_EQ(argc, 4);
    shmemx_uniqueid_t id;
    shmemx_init_attr_t attr = {.my_pe = argv[1][0] - '0', .n_pes = 2, .uniqueid = &id};
    pass_id(&id, attr.my_pe, argv[2]);
    EXPECT_EQ(shmemx_init_attr(SHMEMX_INIT_WITH_UNIQUEID, &attr), 0);
    EXPECT(shmem_ptr(&arrived, next_pe()) == NULL);
    shmem_long_p(&arrived, 1 + attr.my_pe, next_pe());
    shmem_barrier_all();
    EXPECT_EQ(arrived, 1 + previous_pe());
    printf("started\n");
    fflush(stdout);
    while (strcmp(argv[3], "idle") == 0) pause();
    shmem_finalize();
    return 0;
}
