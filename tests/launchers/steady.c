/* Two PEs exchange numbered puts until the file "enough" appears. PE 0 makes "flowing" whenever it
 * has finished a round. */
#include "support/expect.h"

#include <unistd.h>

enum { WORDS = 1 << 15 };

static long sent[WORDS], received[WORDS], is_enough;

int main(void) {
    shmem_init();
    for (long round = 1, stops = 0; !stops; round++) {
        for (long i = 0; i < WORDS; i++) sent[i] = round + i;
        shmem_long_put(received, sent, WORDS, next_pe());
        if (shmem_my_pe() == 0) {
            is_enough = access("enough", F_OK) == 0;
            shmem_long_p(&is_enough, is_enough, 1);
        }
        shmem_barrier_all();
        for (long i = 0; i < WORDS; i++) EXPECT(received[i] == round + i);
        stops = is_enough;
        shmem_barrier_all();
        FILE *mark = shmem_my_pe() == 0 ? fopen("flowing", "w") : NULL;
        if (mark) fclose(mark);
        usleep(1000);
    }
    shmem_finalize();
    return 0;
}
