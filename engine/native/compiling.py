"""Compiles functions with numba, and keeps the machine code for as long as the source that it came from is the same."""

import pickle
import sys
import zlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from llvmlite import binding as llvm
from numba import njit, types
from numba.core import caching, ccallback
from numba.core.runtime import rtsys
from numba.extending import register_jitable

from engine.cache import cache_folder
from engine.native.stamps import stamp_of

Function = TypeVar("Function", bound=Callable[..., Any])
# Without reference counts and division checks, the code is what a C compiler would make.
_OPTIONS = {"_nrt": False, "error_model": "numpy"}


def compiled(function: Function) -> Function:
    """It is compiled into each entry point that uses it, and can be called only from there."""
    return register_jitable(no_cfunc_wrapper=True, forceinline=False, **_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """As `compiled`, for a function that is small or that takes vectors."""
    return register_jitable(no_cfunc_wrapper=True, forceinline=True, **_OPTIONS)(function)


class _Locator(caching._CacheLocator):
    """numba's own looks only at the date of one file, so it would miss an edit to a function that this one calls."""

    def __init__(self, function: Any, file: str) -> None:
        self._py_file = file
        self._stamp = stamp_of(Path(file), Path(__file__))

    @classmethod
    def from_function(cls, function: Any, file: str) -> "_Locator":
        return cls(function, file)

    def get_cache_path(self) -> str:
        return str(cache_folder("native", f"{sys.implementation.cache_tag}-{self._stamp}"))

    def get_source_stamp(self) -> str:
        return self._stamp

    def get_disambiguator(self) -> str:
        return self._stamp


class _Storage(caching.CompileResultCacheImpl):
    _locator_classes = [_Locator]

    def reduce(self, result: Any) -> Any:
        """numba also keeps bitcode for inlining, and its callees' Python modules. They are most of the time to load."""
        (name, kind, (machine_code, bitcode)), *rest, _ = super().reduce(result)
        defined = (function.name for function in llvm.parse_bitcode(bitcode).functions if not function.is_declaration)
        wanted = (symbol for symbol in defined if result.fndesc.mangled_name[3:] in symbol)
        names_only = llvm.parse_assembly("".join(f'@"{symbol}" = global i8 0\n' for symbol in wanted))
        return (name, kind, (machine_code, names_only.as_bitcode())), *rest, ()


class _CheckedFiles(caching.IndexDataCacheFile):
    """numba would run machine code that is damaged, or that a racing run saved for other types under the same name."""

    def save(self, key: Any, data: Any) -> None:
        content = self._dump((key, data))
        super().save(key, (zlib.crc32(content), content))

    def load(self, key: Any) -> Any:
        checksum, content = super().load(key) or (None, b"")
        kept_key, data = pickle.loads(content) if checksum == zlib.crc32(content) else (None, None)
        return data if kept_key == key else None


class _Cache(caching.FunctionCache):
    _impl_class = _Storage

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        self._cache_file = _CheckedFiles(
            self.cache_path, self._impl.filename_base, self._impl.locator.get_source_stamp()
        )

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba would first load all that it needs to compile, which takes far longer than this.
        rtsys.initialize(context)
        try:
            return self._load_overload(signature, context)
        except Exception:
            # A damaged file is built again.
            self.flush()
            return None


@cache
def entry_point(function: Callable[[int, int, int], int]) -> Any:
    """A function of three integers as machine code. Python calls its `ctypes`.

    numba compiles a function again inside each of its callers, so large parts call one another by address.
    """
    signature = (types.int64,) * 3, types.int64
    entry: Any = ccallback.CFunc(function, signature, locals={}, options={"no_cpython_wrapper": True, **_OPTIONS})
    entry._cache = _Cache(function)
    entry.compile()
    return entry


def address_of_entry(entry: Any) -> int:
    """For `pointers.call`. It lies behind the wrapper for C, which would cost as much as a small function."""
    return entry._library.get_pointer_to_function(entry.native_name.removeprefix("cfunc."))


@cache
def with_arrays(function: Function) -> Function:
    """A function that Python calls with arrays, and that may make more. Other threads run meanwhile."""
    dispatcher = njit(error_model="numpy", nogil=True)(function)
    dispatcher._cache = _Cache(function)
    return dispatcher


def is_cached(function: Callable[..., Any]) -> bool:
    return Path(_Cache(function)._cache_file._index_path).exists()
