"""farshmem's calls in Triton kernels.

    @triton.jit
    def send(inbox, data, flag, n):
        fs.put_signal(inbox, data, n, flag, 1, (fs.my_pe() + 1) % fs.n_pes())

A program makes each call once, with all its threads, after its earlier loads and stores. Arguments
are scalars, and counts are of elements. `team` is a Team's `handle`.
"""

from __future__ import annotations

from typing import Any

import triton.language as tl

from ._errors import Error, choice
from ._heap import WORLD
from ._one_sided import COMPARISONS, SIGNAL_OPS, WORDS
from ._triton_link import call, device_call, semantic

__all__ = [
    "all_gather",
    "all_reduce",
    "all_to_all",
    "atomic_compare_swap",
    "atomic_fetch",
    "atomic_fetch_add",
    "atomic_swap",
    "barrier",
    "barrier_all",
    "broadcast",
    "fence",
    "get",
    "get_nbi",
    "my_pe",
    "n_pes",
    "peer",
    "put",
    "put_nbi",
    "put_signal",
    "put_signal_nbi",
    "quiet",
    "reduce_scatter",
    "signal",
    "test",
    "translate",
    "wait_until",
]

Pointer = Any  # a tl.tensor of no dimensions
Scalar = Any  # likewise, or an int

REALS = {"fp16": "half", "bf16": "bfloat16", "fp32": "float", "fp64": "double"}
INTEGERS = {name: name for bits in (8, 16, 32, 64) for name in (f"int{bits}", f"uint{bits}")}
REDUCIBLE = {
    **dict.fromkeys(("sum", "prod", "min", "max"), REALS | INTEGERS),
    **dict.fromkeys(("and", "or", "xor"), INTEGERS),
    "avg": REALS,
}


def describe(value: Any) -> str:
    return f"of type {value.type}" if isinstance(value, tl.tensor) else repr(value)


def integer(name: str, value: Scalar, dtype: Any = tl.int32) -> Any:
    tensor = semantic.get().to_tensor(value, check_type=False)
    if not isinstance(tensor, tl.tensor) or tensor.type.is_block() or not tensor.dtype.is_int():
        raise Error(f"{name} is {describe(value)}; it must be one integer")
    return semantic.get().cast(tensor, dtype)


def element_of(name: str, pointer: Pointer) -> Any:
    if not isinstance(pointer, tl.tensor) or not pointer.type.is_ptr():
        raise Error(f"{name} is {describe(pointer)}; it must be one pointer")
    return pointer.type.element_ty


def common_element(dest: Pointer, source: Pointer) -> Any:
    to, of = element_of("dest", dest), element_of("source", source)
    if to != of:
        raise Error(f"dest points to {to}, but source to {of}")
    return to


def buffers(dest: Pointer, source: Pointer, nelems: Scalar) -> tuple[Any, ...]:
    width = max(common_element(dest, source).primitive_bitwidth // 8, 1)
    return dest, source, semantic.get().mul(integer("nelems", nelems, tl.int64), width, False)


def signalling(signal: Pointer, value: Scalar, op: str, pe: Scalar) -> tuple[Any, ...]:
    if (element := element_of("signal", signal)) not in (tl.uint64, tl.int64):
        raise Error(f"signal points to {element}; it must be uint64 or int64")
    code = integer("op", choice("op", op, SIGNAL_OPS))
    return signal, integer("value", value, element), code, integer("pe", pe)


def word_of(pointer: Pointer) -> Any:
    if (element := element_of("pointer", pointer)).name not in WORDS:
        raise Error(f"pointer points to {element}; it must be one of {', '.join(WORDS)}")
    return element


def comparing(name: str, pointer: Pointer, cmp: str, value: Scalar) -> Any:
    word, code = word_of(pointer), integer("cmp", choice("cmp", cmp, COMPARISONS))
    return call(f"farshmem_{word}_{name}_once", pointer, code, integer("value", value, word))


def atomic(name: str, pointer: Pointer, pe: Scalar, **operands: Scalar) -> Any:
    word = word_of(pointer)
    values = [integer(*operand, word) for operand in operands.items()]
    return call(f"farshmem_{word}_{name}_once", pointer, *values, integer("pe", pe), result=word)


def reduction(
    name: str, dest: Pointer, source: Pointer, nelems: Scalar, op: str, team: Scalar
) -> None:
    element, types = common_element(dest, source), choice("op", op, REDUCIBLE)
    if element.name not in types:
        raise Error(f"op {op!r} is not defined for {element}")
    arguments = integer("team", team), dest, source, integer("nelems", nelems, tl.int64)
    call(f"shmemx_{types[element.name]}_{op}_{name}_block", *arguments)


@device_call
def my_pe(team: Scalar = None) -> Scalar:
    return call("shmem_my_pe") if team is None else call("shmem_team_my_pe", integer("team", team))


@device_call
def n_pes(team: Scalar = None) -> Scalar:
    return call("shmem_n_pes") if team is None else call("shmem_team_n_pes", integer("team", team))


@device_call
def translate(team: Scalar, pe: Scalar, to: Scalar = WORLD) -> Scalar:
    """The number in `to` of the team's member `pe`; or -1."""
    return call(
        "shmem_team_translate_pe", integer("team", team), integer("pe", pe), integer("to", to)
    )


@device_call
def peer(pointer: Pointer, pe: Scalar) -> Pointer:
    """For tl.load and tl.store on `pe`'s copy. It is null unless that PE is mapped."""
    element_of("pointer", pointer)
    address = call("shmem_ptr", pointer, integer("pe", pe), result=tl.int64)
    return semantic.get().cast(address, pointer.type)


@device_call
def put(dest: Pointer, source: Pointer, nelems: Scalar, pe: Scalar) -> None:
    call("shmemx_putmem_block", *buffers(dest, source, nelems), integer("pe", pe))


@device_call
def put_nbi(dest: Pointer, source: Pointer, nelems: Scalar, pe: Scalar) -> None:
    """`source` may be reused only after a quiet."""
    call("shmemx_putmem_nbi_block", *buffers(dest, source, nelems), integer("pe", pe))


@device_call
def get(dest: Pointer, source: Pointer, nelems: Scalar, pe: Scalar) -> None:
    call("shmemx_getmem_block", *buffers(dest, source, nelems), integer("pe", pe))


@device_call
def get_nbi(dest: Pointer, source: Pointer, nelems: Scalar, pe: Scalar) -> None:
    """`dest` may be read only after a quiet."""
    call("shmemx_getmem_nbi_block", *buffers(dest, source, nelems), integer("pe", pe))


@device_call
def put_signal(
    dest: Pointer,
    source: Pointer,
    nelems: Scalar,
    signal: Pointer,
    value: Scalar,
    pe: Scalar,
    *,
    op: str = "set",
) -> None:
    """Whoever sees the signal in a wait or a test also sees the data."""
    arguments = *buffers(dest, source, nelems), *signalling(signal, value, op, pe)
    call("farshmem_put_signal", *arguments)


@device_call
def put_signal_nbi(
    dest: Pointer,
    source: Pointer,
    nelems: Scalar,
    signal: Pointer,
    value: Scalar,
    pe: Scalar,
    *,
    op: str = "set",
) -> None:
    arguments = *buffers(dest, source, nelems), *signalling(signal, value, op, pe)
    call("farshmem_put_signal_nbi", *arguments)


@device_call
def signal(signal: Pointer, value: Scalar, pe: Scalar, *, op: str = "set") -> None:
    """It is not ordered after earlier puts and stores without a fence."""
    call("farshmem_signal_once", *signalling(signal, value, op, pe))


@device_call
def wait_until(pointer: Pointer, cmp: str, value: Scalar) -> None:
    comparing("wait_until", pointer, cmp, value)


@device_call
def test(pointer: Pointer, cmp: str, value: Scalar) -> Scalar:
    return semantic.get().cast(comparing("test", pointer, cmp, value), tl.int1)


@device_call
def atomic_fetch(pointer: Pointer, pe: Scalar) -> Scalar:
    return atomic("fetch", pointer, pe)


@device_call
def atomic_fetch_add(pointer: Pointer, value: Scalar, pe: Scalar) -> Scalar:
    return atomic("fetch_add", pointer, pe, value=value)


@device_call
def atomic_swap(pointer: Pointer, value: Scalar, pe: Scalar) -> Scalar:
    return atomic("swap", pointer, pe, value=value)


@device_call
def atomic_compare_swap(pointer: Pointer, expected: Scalar, value: Scalar, pe: Scalar) -> Scalar:
    return atomic("compare_swap", pointer, pe, expected=expected, value=value)


@device_call
def fence() -> None:
    call("nvshmemx_fence_block")


@device_call
def quiet() -> None:
    call("nvshmemx_quiet_block")


@device_call
def barrier_all() -> None:
    """As for every collective, one program of each member makes the call."""
    call("shmemx_barrier_all_block")


@device_call
def barrier(team: Scalar = WORLD) -> None:
    call("shmemx_barrier_block", integer("team", team))


@device_call
def all_reduce(
    dest: Pointer, source: Pointer, nelems: Scalar, *, op: str = "sum", team: Scalar = WORLD
) -> None:
    reduction("reduce", dest, source, nelems, op, team)


@device_call
def reduce_scatter(
    dest: Pointer, source: Pointer, nelems: Scalar, *, op: str = "sum", team: Scalar = WORLD
) -> None:
    """Here and in all_gather and all_to_all, `nelems` is the size of one member's part."""
    reduction("reducescatter", dest, source, nelems, op, team)


@device_call
def all_gather(dest: Pointer, source: Pointer, nelems: Scalar, *, team: Scalar = WORLD) -> None:
    call("shmemx_fcollectmem_block", integer("team", team), *buffers(dest, source, nelems))


@device_call
def all_to_all(dest: Pointer, source: Pointer, nelems: Scalar, *, team: Scalar = WORLD) -> None:
    call("shmemx_alltoallmem_block", integer("team", team), *buffers(dest, source, nelems))


@device_call
def broadcast(
    dest: Pointer, source: Pointer, nelems: Scalar, root: Scalar, *, team: Scalar = WORLD
) -> None:
    arguments = integer("team", team), *buffers(dest, source, nelems), integer("root", root)
    call("shmemx_broadcastmem_block", *arguments)
