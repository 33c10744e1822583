"""The type-generic names: _Generic macros for C11, and overloads for C++."""

from emit_headers import HOST_ONLY
from model import Form, Function, Routine, Topic
from text import Files, guarded, header


def choices(routine: Routine, form: Form) -> list[Function]:
    """One function for each distinct C type."""
    if not routine.has_generic or routine.is_extension:
        return []
    distinct: dict[str, Function] = {}
    for function in routine.functions():
        element = function.element
        if function.form is form and element.tag and not function.is_extension:
            distinct.setdefault(element.same_as or element.name, function)
    return list(distinct.values())


def generic_name(routine: Routine) -> str:
    return "shmem_" + routine.stem.format("")


def _associations(functions: list[Function], indent: str) -> str:
    """The type is that of the first pointer."""
    cases = []
    for function in functions:
        pointer = next(each for each in function.routine.parameters if "$T *" in each)
        qualifiers = ("", "const ") if pointer.startswith("const") else ("",)
        cases.append(", ".join(f"{q}{function.element.c} *: {function.name}" for q in qualifiers))
    return ", \\\n".join(indent + case for case in cases)


def _macro(routine: Routine) -> str:
    plain = _associations(choices(routine, Form.PLAIN), " " * 4)
    has_team = routine.parameters[0].startswith("shmem_team_t")
    selector = f"FARSHMEM_{'SECOND' if has_team else 'FIRST'}(__VA_ARGS__, 0)"
    if routine.has_context:
        plain += (
            ", \\\n    shmem_ctx_t: _Generic(FARSHMEM_SECOND(__VA_ARGS__, 0), \\\n"
            f"{_associations(choices(routine, Form.CONTEXT), ' ' * 8)}, \\\n"
            "        default: farshmem_type_is_not_supported)"
        )
    return f"\n#define {generic_name(routine)}(...) _Generic({selector}, \\\n{plain})(__VA_ARGS__)"


def _overload(function: Function) -> str:
    """A template, so that it is compiled only if it is called."""
    mark = "template <int = 0> " + ("FARSHMEM_WRAPPER" if function.in_kernels else "inline")
    if function.element.is_complex:
        mark = "__extension__ " + mark
    call = function.statement(f"{function.name}({function.arguments})")
    return f"{mark} {function.prototype(generic_name(function.routine))} {{ {call} }}"


def _overloads(routine: Routine) -> list[str]:
    every = choices(routine, Form.PLAIN) + choices(routine, Form.CONTEXT)
    anywhere = [_overload(function) for function in every if function.in_kernels]
    host_only = [_overload(function) for function in every if not function.in_kernels]
    return ["", *anywhere, *guarded(HOST_ONLY, host_only)]


def generic_names(topics: tuple[Topic, ...]) -> Files:
    routines = [r for topic in topics for r in topic.routines if choices(r, Form.PLAIN)]
    return {
        "include/generated/shmem_generics.h": header(
            "The generic names in C11: a part of shmem.h.", map(_macro, routines)
        ),
        "include/generated/shmem_overloads.h": header(
            "The generic names in C++: a part of shmem.h.",
            [line for routine in routines for line in _overloads(routine)],
        ),
    }
