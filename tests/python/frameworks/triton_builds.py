"""Kernels that use farshmem.triton link and assemble, which takes no GPU."""

import re
import subprocess
from pathlib import Path
from typing import Any

import gather_matmul
import torch  # noqa: F401 (triton_calls needs it, and frameworks.sh looks here)
import triton
import triton.language as tl
import triton_calls
import triton_put
from triton.backends.compiler import GPUTarget

import farshmem
import farshmem.triton as device


def build(kernel: Any, types: str, architecture: int = 90, constants: Any = None) -> Any:
    """Pointers count as aligned, as in a launch on whole tensors."""
    signature = dict(zip(kernel.arg_names, types.split(), strict=True))
    aligned = {(i,): [["tt.divisibility", 16]] for i, t in enumerate(types.split()) if "*" in t}
    source = triton.compiler.ASTSource(kernel, signature, constants, aligned)
    built = triton.compile(source, target=GPUTarget("cuda", architecture, 32))
    assert b"farshmem_device_abi" in built.asm["cubin"] and ".extern .func" not in built.asm["ptx"]
    return built


def usage(built: Any, resource: str) -> int:
    Path("built.cubin").write_bytes(built.asm["cubin"])
    command = [triton.knobs.nvidia.cuobjdump.path, "-res-usage", "built.cubin"]
    return int(re.findall(rf"{resource}:(\d+)", subprocess.check_output(command, text=True))[0])


@triton.jit
def put_with_signal(dest, source, length, flag, pe):
    device.put_signal(dest, source, length, flag, 1, pe)


def check_put_with_signal() -> None:
    for architecture in (80, 90, 100):
        built = build(put_with_signal, "*bf16 *bf16 i32 *u64 i32", architecture)
        assert ".func" not in built.asm["ptx"] and "ld.v4.b32" in built.asm["ptx"]
        print(f"a put with signal takes {usage(built, 'REG')} registers on sm_{architecture}")
        assert architecture != 90 or usage(built, "REG") <= 40


def check_loop() -> None:
    """In a loop the compiler hoists what it can, which takes registers, or else spills."""
    built = build(triton_put.ours, "*u8 *u8 *i64 i32 i32 i32 i32")
    print(f"a loop of puts and waits takes {usage(built, 'REG')} registers")
    assert usage(built, "REG") <= 40
    declared = int(re.findall(r"__local_depot0\[(\d+)\]", built.asm["ptx"])[0])
    assert usage(built, "STACK") == declared, "the assembler spills registers"


@triton.jit
def the_other_calls(dest, source, flag, length):
    device.put(dest, source, length, 0)
    device.put_signal_nbi(dest, source, length, flag, 1, 0)
    device.barrier_all()
    device.reduce_scatter(dest, source, length, op="xor")
    device.all_to_all(dest, source, length)
    device.broadcast(dest, source, length, 0)


def check_every_call() -> None:
    build(triton_calls.pass_on, "*bf16 *bf16 *i64 i32")
    build(triton_calls.read_back, "*bf16 *bf16 i32 i32")
    build(triton_calls.use_words, "*i64 *i64 i32")
    build(triton_calls.look_around, "*i32 *i32 i32")
    build(triton_calls.reduce_and_gather, "*bf16 *bf16 *bf16 i32 i32")
    build(the_other_calls, "*i8 *i8 *u64 i64")


def check_matrix_product() -> None:
    """A call would make the assembler serialize the matrix instructions."""
    kernel, sizes = gather_matmul.gather_matmul, vars(gather_matmul)
    constants = {name: sizes[name] for name in kernel.arg_names if name.isupper()}
    types = "*bf16 *bf16 *i64 *bf16 *fp32 i32" + " constexpr" * len(constants)
    ptx = build(kernel, types, constants=constants).asm["ptx"]
    assert "wgmma" in ptx and ".func" not in ptx


@triton.jit
def put_to_many(dest):
    device.put(dest + tl.arange(0, 4), dest, 1, 0)


def check_mistakes() -> None:
    for kernel, types, message in (
        (
            put_with_signal,
            "*fp32 *bf16 i32 *u64 i32",
            "put_signal: dest points to fp32, but source",
        ),
        (put_with_signal, "*fp32 *fp32 i32 *i32 i32", "put_signal: signal points to int32"),
        (put_with_signal, "*fp32 *fp32 fp32 *u64 i32", "put_signal: nelems is of type fp32"),
        (put_to_many, "*fp32", "it must be one pointer"),
        (
            the_other_calls,
            "*fp32 *fp32 *u64 i64",
            "reduce_scatter: op 'xor' is not defined for fp32",
        ),
    ):
        try:
            build(kernel, types)
        except triton.CompilationError as error:
            assert message in str(error), error
        else:
            raise AssertionError(f"nothing said {message!r}")


@triton.jit
def make_no_call(dest):
    tl.store(dest, 1)


def check_loading() -> None:
    """Until the GPU side starts, the library only notes a module's handle."""

    def load(built: Any) -> None:
        triton.knobs.runtime.kernel_load_end_hook(4096, 0, built.name, built.metadata_group, "")

    source = triton.compiler.ASTSource(make_no_call, {"dest": "*i32"})
    load(triton.compile(source, target=GPUTarget("cuda", 90, 32)))
    try:
        load(build(put_with_signal, "*bf16 *bf16 i32 *u64 i32"))
    except farshmem.Error as error:
        assert "loading put_with_signal: the GPU side has not started" in str(error), error
    else:
        raise AssertionError("a kernel was loaded before the GPU side had started")


check_mistakes()
check_loading()
check_put_with_signal()
check_loop()
check_matrix_product()
check_every_call()
