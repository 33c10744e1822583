#include "team/signature.h"

#include <stdio.h>

#include "base/status.h"
#include "device/abi/signature.h"
#include "team/gpu/mismatch.h"

_Static_assert(FARSHMEM_SYNC == 0, "a signature of zeros must be a sync's");

static const char *call_name(unsigned kind) {
    static const char *const names[] = {"a 2D split", "a strided split", "a team's destruction",
                                        "an allocation or free", "shmem_finalize"};
    return kind >= FSH_CALL_SPLIT_2D && kind <= FSH_CALL_FINALIZE ? names[kind - FSH_CALL_SPLIT_2D]
                                                                  : fsh_collective_name(kind);
}

static uint64_t operation_word(union fsh_signature signature) {
    if (signature.kind == FARSHMEM_BROADCAST || signature.kind == FARSHMEM_ALLTOALL_STRIDED)
        return farshmem_operation_word(signature.kind, 0, 0, signature.detail);
    return farshmem_operation_word(signature.kind, (uint8_t)signature.detail,
                                   (uint8_t)(signature.detail >> FSH_CALL_TYPE_BITS), 0);
}

static void describe(FILE *line, union fsh_signature ours, union fsh_signature theirs, int pe) {
    if (ours.kind != theirs.kind)
        fprintf(line, "the call is %s here and %s on PE %d", call_name(ours.kind),
                call_name(theirs.kind), pe);
    else if (ours.word == theirs.word)
        fprintf(line, "PE %d is in another call", pe);
    else if (ours.kind == FSH_CALL_SPLIT_2D)
        fprintf(line, "xrange is %d here and %d on PE %d", (int)ours.detail, (int)theirs.detail,
                pe);
    else if (ours.detail != theirs.detail)
        fsh_describe_mismatch(line, FARSHMEM_SIGNATURE_OPERATION, operation_word(ours),
                              operation_word(theirs), pe);
    else
        fsh_describe_mismatch(line, FARSHMEM_SIGNATURE_BYTES, ours.bytes, theirs.bytes, pe);
}

const char *fsh_describe_signatures(union fsh_signature ours, union fsh_signature theirs,
                                    int their_pe) {
    char text[256] = "the calls differ";
    FILE *line = fmemopen(text, sizeof text, "w");
    if (line) {
        describe(line, ours, theirs, their_pe);
        fclose(line);
    }
    fsh_set_error_message("%s", text);
    return fsh_error_message();
}
