#include "base/job.h"

struct fsh_job fsh_job;
