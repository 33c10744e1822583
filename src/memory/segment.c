#include "memory/segment.h"

struct fsh_segment fsh_segments[FSH_KINDS];
