/* A start from the program's MPI, which the library does not link. Handles differ between MPIs:
 * they are pointers in Open MPI, and integers in MPICH and its descendants. */
#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <string.h>

#include "base/report.h"
#include "platform/channel.h"

enum { MPICH_BYTE = 0x4c00010d, MPICH_COMM_NULL = 0x04000000, LONGEST_VERSION = 8192 };

/* Both kinds of handle travel in a whole register on the machines that we serve. */
typedef uintptr_t handle;

static void *library;
static handle communicator, byte_type;
static int (*mpi_allgather)(const void *, int, handle, void *, int, handle, handle);

static int note_if_mpi(struct dl_phdr_info *object, size_t size, void *path) {
    (void)size;
    const char *name = basename(object->dlpi_name);
    if (strncmp(name, "libmpi.", 7) != 0 && strncmp(name, "libmpich.", 9) != 0) return 0;
    *(const char **)path = object->dlpi_name;
    return 1;
}

/* Python loads MPI privately, where a global search does not see it. */
static void *find(const char *name) {
    void *symbol = dlsym(RTLD_DEFAULT, name);
    if (symbol) return symbol;
    const char *path = NULL;
    if (!library && dl_iterate_phdr(note_if_mpi, (void *)&path))
        library = dlopen(path, RTLD_LAZY | RTLD_NOLOAD);
    return library ? dlsym(library, name) : NULL;
}

static bool is_true(const char *query) {
    int (*function)(int *) = find(query), answer = 0;
    return function && function(&answer) == 0 && answer;
}

static bool is_mpich(void) {
    int (*get_version)(char *, int *) = find("MPI_Get_library_version"), length = 0;
    char version[LONGEST_VERSION] = "";
    return get_version && get_version(version, &length) == 0 &&
           (strstr(version, "MPICH") || strstr(version, "MVAPICH") || strstr(version, "Intel"));
}

static bool read_handles(const void *address) {
    handle null_communicator = MPICH_COMM_NULL;
    byte_type = (handle)find("ompi_mpi_byte");
    if (byte_type) {
        communicator = *(const handle *)address;
        null_communicator = (handle)find("ompi_mpi_comm_null");
    } else if (is_mpich()) {
        communicator = *(const unsigned *)address;
        byte_type = MPICH_BYTE;
    } else {
        return fsh_refuse("this MPI descends from neither Open MPI nor MPICH; start with an "
                          "allgather callback or a unique id");
    }
    return (communicator && communicator != null_communicator) ||
           fsh_refuse("the communicator is MPI_COMM_NULL; this process must be a member");
}

static bool succeeded(const char *function, int error) {
    return error == 0 || fsh_refuse("%s failed with error %d", function, error);
}

static bool allgather(const void *mine, void *all, size_t bytes) {
    if (bytes > INT_MAX) return fsh_refuse("%zu bytes are too many for MPI_Allgather", bytes);
    return succeeded("MPI_Allgather", mpi_allgather(mine, (int)bytes, byte_type, all, (int)bytes,
                                                    byte_type, communicator));
}

bool fsh_mpi_channel(struct fsh_channel *channel, const void *address) {
    int (*get_rank)(handle, int *) = find("MPI_Comm_rank");
    int (*get_size)(handle, int *) = find("MPI_Comm_size");
    mpi_allgather = find("MPI_Allgather");
    if (!get_rank || !get_size || !mpi_allgather)
        return fsh_refuse("no MPI is loaded in this process as a shared library");
    if (!is_true("MPI_Initialized") || is_true("MPI_Finalized"))
        return fsh_refuse("MPI is not running; call this between MPI_Init and MPI_Finalize");

    *channel = (struct fsh_channel){.shares_output = true, .allgather = allgather};
    return read_handles(address) &&
           succeeded("MPI_Comm_rank", get_rank(communicator, &channel->my_pe)) &&
           succeeded("MPI_Comm_size", get_size(communicator, &channel->n_pes));
}
