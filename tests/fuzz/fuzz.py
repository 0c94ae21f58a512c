"""Fuzzes one parser with atheris. `./dev fuzz` runs it for each.

Usage: fuzz.py LIBRARY TARGET [LIBFUZZER OPTIONS], where LIBRARY is native_parsers.so.
"""

import ctypes
import mmap
import pickle
import re
import sys
import tempfile
from pathlib import Path

import atheris
from atheris import core_with_libfuzzer

with atheris.instrument_imports(include=["tracejit"]):
    import tracejit as tj
    from tracejit.llvm import ad

LONGEST = mmap.PAGESIZE
TYPES = ["Bool", "Float16", "UInt64", "Array3f", "ArrayXu8", "Matrix2f", "TensorXb", "TensorXi64"]
native = ctypes.CDLL(sys.argv[1])
native.CheckCacheFile.restype = native.CheckArrayState.restype = ctypes.c_bool

pages = mmap.mmap(-1, 2 * LONGEST)
end = ctypes.addressof(ctypes.c_char.from_buffer(pages, LONGEST))
ctypes.CDLL(None).mprotect(ctypes.c_void_p(end), ctypes.c_size_t(LONGEST), 0)


def guarded(data):
    """Returns the address and size of a copy, after which nothing can be read."""
    pages[LONGEST - len(data) : LONGEST] = data
    return ctypes.c_void_p(end - len(data)), ctypes.c_size_t(len(data))


def cache_file(data):
    assert native.CheckCacheFile(*guarded(data))


def array_state(data):
    if data:
        assert native.CheckArrayState(TYPES[data[0] % len(TYPES)].encode(), *guarded(data[1:]))


def format_string(data):
    if re.search(rb"\d{7}", data):
        return  # Such a width is valid, and fills the memory.
    arguments = ad.Float(1, 2), 2.5, "text", {"key": ad.Array2u(1)}
    try:
        text = tj.format(data.decode("latin-1"), *arguments, a=ad.TensorXf(1), b=7)
    except RuntimeError as error:
        assert str(error).startswith("tracejit")
    else:
        assert isinstance(text, str)


STATEFUL = [ad.PCG32(2), ad.Philox4x32(1, 2), tj.rng(1), ad.Texture1f((2,), 1), tj.opt.GradScaler()]
STATEFUL += [tj.opt.Adam(1, {"x": ad.Float(1, 2)})]
FIELDS = [None, -1, 2**70, 0.5, "", (), {}, [1], ad.Float(), ad.UInt64(1, 2, 3), ad.TensorXf(1)]


def object_state(data):
    """Each pair of bytes removes or replaces a field. Pickle's opcodes are Python's to check."""
    if len(data) < 2:
        return
    subject = STATEFUL[data[0] % len(STATEFUL)]
    version, fields = subject.__getstate__()
    for position, choice in zip(data[2::2], data[3::2], strict=False):
        name = list(vars(subject))[position % len(vars(subject))]
        fields[name] = FIELDS[choice % len(FIELDS)]
        if choice >= 128:
            del fields[name]
    restored = object.__new__(type(subject))
    try:
        restored.__setstate__((version if data[1] < 128 else FIELDS[data[1] % len(FIELDS)], fields))
    except (ValueError, RuntimeError):
        return
    assert vars(pickle.loads(pickle.dumps(restored))).keys() == fields.keys()


def examples(target):
    if target is array_state:
        for number, name in enumerate(TYPES):
            yield bytes([number]) + getattr(ad, name)(ad.Int(0, 1, 2)).__getstate__()[0]
    elif target is format_string:
        yield from [b"{} {:.2f} {{", b"{a=} {b:>4} {3}"]


def main():
    target = globals()[sys.argv[2]]
    counters = (ctypes.c_uint8 * (1 << 14)).in_dll(native, "edge_counters")
    start = ctypes.addressof(counters)
    register = ctypes.CDLL(core_with_libfuzzer.__file__)["__sanitizer_cov_8bit_counters_init"]
    register(ctypes.c_void_p(start), ctypes.c_void_p(start + len(counters)))
    with tempfile.TemporaryDirectory() as corpus:
        for number, example in enumerate(examples(target)):
            Path(corpus, str(number)).write_bytes(example)
        atheris.Setup([sys.argv[0], corpus, f"-max_len={LONGEST}", *sys.argv[3:]], target)
        atheris.Fuzz()


if __name__ == "__main__":
    main()
