/* The connection to a launcher's PMIx server. It lasts until the process ends, because a second
 * PMIx_Init has failed in many releases. */
#pragma once

#include "platform/channel.h"

bool fsh_pmix_channel(struct fsh_channel *channel);

/* Each does nothing unless this process is connected. A launcher takes an exit without one of them
 * for a crash. */
void fsh_pmix_disconnect(void);
void fsh_pmix_abort(int status);
