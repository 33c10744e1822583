/* Takes the place of this folder in a library built without CUDA. */
#include "platform/cuda/device.h"

struct fsh_cuda_device fsh_cuda_device;

bool fsh_cuda_load(const char **reason) {
    *reason = "this farshmem was built without CUDA";
    return false;
}

int fsh_cuda_current_device(void) { return -1; }
bool fsh_cuda_has_trapped(void) { return false; }
void fsh_cuda_before_shutdown(void (*look)(void *)) { (void)look; }
