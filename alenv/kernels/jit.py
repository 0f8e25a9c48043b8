"""Compilation of the loops that NumPy cannot run fast.

Kernels use explicit loops instead of array assignments and sums along an axis, because numba takes
seconds to compile each of those.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic

_CACHE_LINE_BYTES = 64


def compile_kernel(function: Callable[..., Any] | None = None, /, **options: Any) -> Any:
    """Apply `numba.njit` with a disk cache, as `@compile_kernel` or `@compile_kernel(**options)`.

    If neither the package directory nor the home directory is writable, each process compiles the
    function again.

    Args:
        function: The function to compile on its first call.
        **options: Options of `numba.njit`.

    Returns:
        The numba dispatcher, or a decorator if `function` is None.
    """
    if function is None:
        return partial(compile_kernel, **options)
    try:
        return njit(cache=True, **options)(function)
    except RuntimeError:  # numba found no writable cache directory
        return njit(**options)(function)


@compile_kernel
def start_prefetch(array: Any) -> None:
    """Start loading the contiguous `array` into the CPU cache, without waiting for it."""
    for offset in range(0, array.nbytes, _CACHE_LINE_BYTES):
        _fetch_cache_line(array.ctypes.data + offset)  # type: ignore[call-arg]


@intrinsic
def _fetch_cache_line(typing_context: Any, address: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer_type, int32 = cgutils.voidptr_t, ir.IntType(32)
        function_type = ir.FunctionType(ir.VoidType(), [pointer_type, int32, int32, int32])
        prefetch = builder.module.declare_intrinsic("llvm.prefetch", [pointer_type], function_type)
        read_access, high_locality, data_cache = int32(0), int32(3), int32(1)
        pointer = builder.inttoptr(arguments[0], pointer_type)
        builder.call(prefetch, [pointer, read_access, high_locality, data_cache])

    return types.void(address), generate_code
