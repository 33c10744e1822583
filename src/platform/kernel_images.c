/* The Makefile defines KERNEL_FILES(X) as one X(name) for each device/kernels/name.cu. */
#include "platform/kernel_images.h"

#include <stddef.h>

#define EMBED(name)                                                                                \
    __asm__(".pushsection .rodata\n"                                                               \
            ".balign 16\n"                                                                         \
            "fsh_fatbin_" #name ": .incbin \"device/kernels/" #name ".fatbin\"\n"                  \
            ".popsection");                                                                        \
    extern const char fsh_fatbin_##name[] __attribute__((visibility("hidden")));
#define ENTRY(name) {#name, fsh_fatbin_##name},

KERNEL_FILES(EMBED)

const struct fsh_kernel_image fsh_kernel_images[] = {KERNEL_FILES(ENTRY){NULL, NULL}};
