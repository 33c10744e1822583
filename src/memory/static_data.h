/* The program's global and static variables: the writable part of the executable itself. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Its size to the byte, by which PEs tell that they run different programs. */
size_t fsh_static_data_extent(void);

/* Moves it into shared memory, for good, if this process has only one thread: another could write
 * between the copy and the remapping. Otherwise mates will reach it by messages. */
void fsh_static_data_remap(void);

/* Collective over the node. Makes the segment; fsh_shared_segment_close undoes that. */
bool fsh_static_data_open(const char *call, const char **reason);
