/* world_check.c - a library that is preloaded into each rank, and ends one whose world is too
 * small.
 *
 * Under the launcher of another MPI, each process is a world of its own, and its tests pass. Only
 * the tests' MPI can tell, so this looks for that at run time, and includes no header of it.
 */
#include "worker/mpi/world_check.h"

#include <dlfcn.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A Python module loads its MPI privately, so the caller's own libraries are searched too. */
static void *find(const char *name, const void *caller)
{
    void *found = dlsym(RTLD_NEXT, name);
    Dl_info object;
    void *handle = !found && dladdr(caller, &object)
                       ? dlopen(object.dli_fname, RTLD_LAZY | RTLD_NOLOAD)
                       : NULL;
    return handle ? dlsym(handle, name) : found;
}

/* Returns MPI_COMM_WORLD, or 0 for an MPI of unknown descent. */
static uintptr_t find_world(const void *size_function, const void *caller)
{
    enum { OF_MPICH = 0x44000000, OF_STANDARD_ABI = 0x101 };
    Dl_info library;
    if (dladdr(size_function, &library) && strstr(library.dli_fname, "mpi_abi"))
        return OF_STANDARD_ABI;
    /* The program may have its own copy of Open MPI's, which then is the real one. */
    void *world = dlsym(RTLD_DEFAULT, "ompi_mpi_comm_world");
    if (world || (world = find("ompi_mpi_comm_world", caller)))
        return (uintptr_t)world;
    return find("MPIR_Dup_fn", caller) ? OF_MPICH : 0;
}

static int check(int status, const void *caller)
{
    const char *wanted = getenv(WORLD_SIZE_VARIABLE);
    int (*get_size)(uintptr_t, int *) = find("PMPI_Comm_size", caller);
    uintptr_t world = status == 0 && wanted && get_size ? find_world(get_size, caller) : 0;
    int size;
    if (world && get_size(world, &size) == 0 && size != strtol(wanted, NULL, 10))
        _exit(WORLD_WRONG_STATUS);
    unsetenv(WORLD_SIZE_VARIABLE); /* A rank may well start a singleton on purpose. */
    return status;
}

/* Fortran's bindings call the second name of each. */
#define INTERPOSE(name, parameters, arguments)                                                     \
    int name parameters;                                                                           \
    int name parameters                                                                            \
    {                                                                                              \
        __typeof__(name) *real = find(#name, __builtin_return_address(0));                         \
        return check(real arguments, __builtin_return_address(0));                                 \
    }

INTERPOSE(MPI_Init, (int *argc, char ***argv), (argc, argv))
INTERPOSE(PMPI_Init, (int *argc, char ***argv), (argc, argv))
INTERPOSE(MPI_Init_thread, (int *argc, char ***argv, int asked, int *got), (argc, argv, asked, got))
INTERPOSE(PMPI_Init_thread, (int *argc, char ***argv, int asked, int *got),
          (argc, argv, asked, got))
