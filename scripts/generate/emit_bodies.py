"""The one-statement definitions: in the host library, and inline for kernels."""

from emit_headers import passes_half
from model import HANDWRITTEN, Function, Topic
from text import Files, header, source


def _host_definition(function: Function) -> str:
    is_also_macro = function.name in ("shmem_wait_until", "shmem_signal_set", "shmem_signal_add")
    prototype = function.prototype(f"({function.name})" if is_also_macro else "")
    return f"{prototype} {{ {function.statement(function.host_body)} }}"


def host_definitions(topics: tuple[Topic, ...]) -> Files:
    files = {}
    for topic in topics:
        lines = []
        for routine in topic.routines:
            bodies = [
                _host_definition(f)
                for f in routine.functions()
                if f.on_host and f.host_body != HANDWRITTEN
            ]
            lines += ["", *bodies] if bodies else []
        if lines:
            includes = ["#include <shmemx.h>", "", *(f'#include "{x}"' for x in topic.includes)]
            files[f"src/api/generated/{topic.name}.c"] = source(f"{topic.title}.", includes + lines)
    return files


def _kernel_definition(function: Function) -> str:
    """A template costs a program nothing until it is called. Names that host code can also use
    stay plain functions, so that their addresses can be taken."""
    prototype, body = function.prototype(), function.kernel_body
    if passes_half(function):
        half = function.element.c
        prototype = prototype.replace(f"{half} value", "farshmem::Same<T> value")
        prototype = prototype.replace(f"{half} {function.name}", f"T {function.name}")
        mark = f"template <class T = {half}> FARSHMEM_ANYWHERE"
        body = body.replace("dest", "(T *)dest").replace("source", "(const T *)source")
    elif function.on_host:
        mark = "FARSHMEM_ANYWHERE"
    else:
        group = function.group
        mark = f"template <class G = {group}> FARSHMEM_IN_KERNELS"
        body = body.replace(group, "G")
    return f"{mark} {prototype} {{ {function.statement(body)} }}"


def kernel_definitions(topics: tuple[Topic, ...]) -> Files:
    files = {}
    for topic in topics:
        for stem, extensions in (("shmem", False), ("shmemx", True)):
            lines = []
            for routine in topic.routines:
                chosen = [f for f in routine.functions() if f.is_extension == extensions]
                bodies = [_kernel_definition(f) for f in chosen if f.in_kernels]
                lines += ["", *bodies] if bodies else []
            if lines:
                purpose = f"{topic.title}, in kernels: a part of {stem}.h."
                files[f"device/generated/{stem}_{topic.name}.cuh"] = header(purpose, lines)
    return files
