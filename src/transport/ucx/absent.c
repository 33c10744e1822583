/* A library built without UCX's headers serves one node. */
#include "transport/ucx/ucx.h"

bool fsh_ucx_load(const char **reason) {
    *reason = "this library was built without UCX";
    return false;
}
