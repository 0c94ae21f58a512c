"""Every public function, on every type family that Dr.Jit accepts, gives what Dr.Jit's does.

A case is an expression of the library `dr`, a type module `m`, a type `X`, its instances `x` and
`y`, and the indices `i`. Where Dr.Jit raises an exception, the family is not one that it accepts.
"""

import contextlib
import enum
import functools
import importlib
import io
import re
from pathlib import Path

import drjit
import numpy as np
import pytest

import tracejit

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")

# Each family: the module, the type and the shape. Integers fill whole packets, since Dr.Jit
# divides by the zeros that pad the last one.
FAMILIES = {
    "float": ("llvm.ad", "Float", (4,)),
    "half": ("llvm.ad", "Float16", (4,)),
    "detached": ("llvm", "Float64", (4,)),
    "int": ("llvm.ad", "Int32", (16,)),
    "uint": ("llvm.ad", "UInt32", (16,)),
    "mask": ("llvm.ad", "Bool", (4,)),
    "vector": ("llvm.ad", "Array3f", (3, 4)),
    "int_vector": ("llvm.ad", "Array2u", (2, 16)),
    "mask_vector": ("llvm.ad", "Array2b", (2, 4)),
    "dynamic": ("llvm.ad", "ArrayXf", (2, 4)),
    "nested": ("llvm.ad", "Array22f", (2, 2, 4)),
    "matrix": ("llvm.ad", "Matrix4f64", (4, 4, 4)),
    "complex": ("llvm.ad", "Complex2f", (2, 4)),
    "quaternion": ("llvm.ad", "Quaternion4f", (4, 4)),
    "tensor": ("llvm.ad", "TensorXf", (4, 3)),
    "int_tensor": ("llvm.ad", "TensorXi", (4, 4)),
    "scalar_vector": ("scalar", "Array3f", (3,)),
    "scalar_dynamic": ("scalar", "ArrayXf", (4,)),
    "scalar_matrix": ("scalar", "Matrix2f", (2, 2)),
    "scalar_tensor": ("scalar", "TensorXf", (4, 3)),
    "number": ("scalar", "Float", ()),
}
# These take part only in test_awkward_operands.py.
MORE_FAMILIES = {
    "nested_matrix": ("llvm.ad", "Matrix43f", (4, 4, 3, 2)),
    "scalar_complex": ("scalar", "Complex2f", (2,)),
    "scalar_quaternion": ("scalar", "Quaternion4f", (4,)),
}

# The arguments, and the functions that take them.
CALLS = {
    "x": """
        abs acos all all_nested any any_nested arg argmax argmin argsort asin asinh atan atanh brev
        cbrt ceil compress conj copy cos cosh count cumsum deg2rad det detach diag erf erfinv
        euler_to_quat exp exp2 floor format frob grad grad_enabled imag inverse isfinite isinf isnan
        lgamma linear_srgb_to_oklab linear_to_srgb log log2 log2i lzcnt max
        max_nested mean median min min_nested none none_nested norm normalize oklab_to_linear_srgb
        ones_like opaque opaque_width popcnt prefix_sum print prod prod_nested quat_to_euler rad2deg
        ravel rcp real relative_grad reverse round rsqrt safe_acos safe_asin safe_sqrt shape sign
        sin sincos sincosh sinh sort sqr sqrt square squared_norm squeeze srgb_to_linear std sum
        sum_nested tan tanh trace transpose trunc tzcnt var width zeros_like hint
    """,
    "x + 1": "acosh",
    "dr.detach(x)": "polar_decomp transform_decompose",
    "X": "epsilon identity largest one_minus_epsilon ones recip_overflow smallest zeros",
    "x, y": """
        abs_dot allclose atan2 copysign cross dot fmax fmin hypot matmul maximum meshgrid minimum
        mul_hi mul_wide mulsign power replace_grad sphdir step
    """,
    "x, x": "allclose assert_allclose assert_equal",
    "x == x": "assert_true",
    "x != x": "assert_false",
    "x, y, x": "fma lerp",
    "x, y, y + y": "clamp clip",
    "[x, y]": "column_stack concat dstack hstack row_stack stack vstack",
    "x, 2": "array_split block_prefix_sum block_sum repeat sh_eval slice split take tile",
    "x, 0, -1": "moveaxis swapaxes",
    "dr.ReduceOp.Add, x": "prefix_reduce reduce",
    "dr.ReduceOp.Add, x, 2": "block_prefix_reduce block_reduce",
    "X, 2": "arange full opaque",
}

EXPRESSIONS = """
    dr.empty(X, 3).shape, dr.empty_like(x).shape
    dr.linspace(X, 0, 1, 3)
    dr.replace_type_t(X, dr.VarType.Float64), dr.reinterpret_array_t(X, dr.VarType.Float64)
    dr.replace_shape_t(X, (2, -1), "array")
    dr.expr_t(x, 1.0)
    dr.expand_dims(x, 1)
    dr.reshape(x, -1)
    dr.reinterpret_array(dr.uint_array_t(X), dr.detach(x))
    dr.unravel(X, dr.ravel(x))
    dr.select(x != y, x, y), dr.select(x == y, x, y)
    dr.gather(X, x, i)
    dr.scatter(z := dr.copy(x), dr.gather(X, y, i), i), z
    dr.scatter_add(z := dr.copy(x), dr.gather(X, y, i), i), z
    dr.scatter_reduce(dr.ReduceOp.Max, z := dr.copy(dr.detach(x)),
        dr.gather(X, dr.detach(y), i), i), z
    dr.scatter_exch(z := dr.copy(dr.detach(x)), dr.gather(X, dr.detach(y), i), i), z
    dr.scatter_cas(z := dr.copy(dr.detach(x)), dr.gather(X, z, i), 7, i)[0], z
    dr.scatter_inc(z := dr.copy(x), i), z
    dr.slice_index(X, (4, 5), (1, slice(None, None, 2)))
    dr.binary_search(0, 9, lambda k: X(k) < x * 3)
    dr.take_interp(x, 1.25)
    dr.upsample(x, scale_factor=[2, 1])
    dr.convolve(x, [1, 2, 4])
    dr.resample(x, (6, 3))
    dr.slerp(dr.normalize(x), dr.normalize(y), 0.25)
    dr.unit_angle(dr.normalize(x), dr.normalize(y))
    dr.matrix_to_quat(dr.quat_to_matrix(m.Matrix3f, dr.normalize(x)))
    dr.quat_apply(x, dr.imag(y))
    dr.quat_to_matrix(m.Matrix3f, x)
    dr.rotate(m.Quaternion4f, dr.normalize(x), y[0])
    dr.transform_compose(*dr.transform_decompose(dr.detach(x)))
    dr.rng(3).random(X, x.shape)
    dr.reorder_threads(i, 2, x)
    dr.eval(z := dr.copy(x)) and 0, dr.schedule(z) and 0, dr.make_opaque(z), z
    dr.set_label(z := dr.copy(x), "name"), z
    dr.disable_grad(x), x, dr.set_grad_enabled(x, True), x
    dr.enable_grad(z := dr.detach(x)), z
    dr.set_grad(x, y), dr.accum_grad(x, y), dr.grad(x), dr.clear_grad(x), dr.grad(x)
    dr.backward(x + x), dr.grad(x), dr.clear_grad(x)
    dr.backward_from(x + x), dr.grad(x), dr.clear_grad(x)
    dr.set_grad(z := x + x, y), dr.backward_to(x), dr.clear_grad(x)
    ((z := x + x) is None, dr.forward(x), dr.grad(z))
    ((z := x + x) is None, dr.forward_from(x), dr.grad(z))
    dr.set_grad(x, y), dr.forward_to(x + x)
    dr.set_grad(z := x + x, y), dr.enqueue(dr.ADMode.Backward, z),
        dr.traverse(dr.ADMode.Backward), dr.grad(x)
    inside(dr.suspend_grad(), lambda: (x + y, inside(dr.resume_grad(x), lambda: x + y)))
    inside(dr.isolate_grad(), lambda: dr.backward(x + x)), dr.grad(x), dr.clear_grad(x)
    dr.custom(passing_on(dr), x)
    dr.if_stmt((x, y), turns > 0, lambda x, y: x + y, lambda x, y: y + y)
    dr.while_loop((turns, x + y), lambda k, z: k < 1, lambda k, z: (k + 1, z + z),
        max_iterations=1)
    dr.switch(turns, [lambda x, y: x, lambda x, y: y], x, y)
    dr.func(lambda x, y: (y, x))(x, y)
    dr.syntax(choose)(turns, x, y)
    dr.alloc_local(X, 2, dr.detach(x)).read(turns)
"""

# These take no arrays.
PLAIN_EXPRESSIONS = """
    dr.has_backend(dr.JitBackend.LLVM) == 1, dr.flush_thread(), dr.sync_thread()
    dr.flush_kernel_cache(), dr.flush_malloc_cache()
    dr.set_flag(dr.JitFlag.SymbolicLoops, True), dr.flag(dr.JitFlag.SymbolicLoops)
    inside(dr.scoped_set_flag(dr.JitFlag.SymbolicLoops, False),
        lambda: dr.flag(dr.JitFlag.SymbolicLoops))
    dr.kernel_history_clear(), dr.kernel_history()
    (n := dr.thread_count()) > 0, dr.set_thread_count(2), dr.thread_count(), dr.set_thread_count(n)
    dr.set_expand_threshold(dr.expand_threshold()), dr.expand_threshold()
    dr.set_log_level(dr.log_level()), dr.log_level()
    dr.set_backend("llvm"), dr.auto.ad.Float
    inside(dr.profile_enable(), lambda: inside(dr.profile_range("a"), lambda: dr.profile_mark("b")))
    type(dr.whos(as_string=True)), type(dr.whos_ad(as_string=True))
    dr.graphviz(as_string=True)[:7], dr.graphviz_ad(as_string=True)[:7]
"""
TORCH_EXPRESSIONS = """
    dr.wrap(source="drjit", target="torch")(lambda t: t * t)(x)
    dr.wrap_ad(source="drjit", target="torch")(lambda t: t * t)(x)
"""

# The functions, and the families on which they are not compared.
EXCEPTIONS = {
    # docs/migrating.md lists these differences.
    "acos acosh asin asinh atan atanh cos cosh safe_acos safe_asin sin sinh tan tanh": "quaternion",
    "arg": "half detached number",
    "mul_wide take_interp": "int_tensor",
    "func switch": "tensor int_tensor",
    "unit_angle": "tensor scalar_tensor matrix scalar_matrix",
    "power": "matrix scalar_matrix",
    # Dr.Jit takes these arguments by accident: they have no meaning for the function.
    "count": "vector dynamic nested matrix complex quaternion scalar_matrix",
    "euler_to_quat": "float detached number",
    "quat_to_euler": "float half detached mask number "
    "tensor int_tensor scalar_dynamic scalar_tensor",
    "median": "number",
    "quat_apply rotate": "float detached number",
    "matrix_to_quat quat_to_matrix": "matrix number tensor int_tensor scalar_dynamic scalar_tensor",
    "slerp": "float half detached matrix tensor scalar_dynamic scalar_tensor",
    # Dr.Jit leaves the result uninitialised.
    "rng": "scalar_tensor",
    # Dr.Jit ends the process on these, or on some of them.
    "matmul": "float half detached int uint mask scalar_dynamic",
    "opaque_width relative_grad replace_grad": "number "
    "scalar_vector scalar_dynamic scalar_matrix scalar_tensor",
    "relative_grad": "detached",
    "gather repeat scatter scatter_add scatter_reduce tile": "complex",
    "scatter_cas scatter_exch": "mask",
    "sphdir": "int_tensor",
    "step": "matrix complex quaternion scalar_matrix",
    "sincos sincosh": "quaternion int_tensor scalar_tensor",
}


def lines(text):
    """Returns one expression for each line. A line that is indented further continues the last."""
    return [line.strip() for line in text.replace("\n" + 8 * " ", " ").strip().splitlines()]


CASES = [f"dr.{name}({args})" for args, names in CALLS.items() for name in names.split()]
CASES += lines(EXPRESSIONS)


def inside(context, function):
    with context:
        return function()


def choose(turns, x, y):
    if turns > 0:
        z = x + y
    else:
        z = y + y
    return z


@functools.cache
def passing_on(dr):
    class Op(dr.CustomOp):
        def eval(self, a):
            return type(a)(a)

        def backward(self):
            self.set_grad_in("a", self.grad_out() + self.grad_out())

    return Op


def operands(dr, m, name, shape):
    cls = getattr(m, name)
    count = int(np.prod(shape))
    # Distinct values, so that no gradient depends on how ties are broken.
    data = np.random.default_rng(0).permutation(2 * count).reshape(2, *shape) + 1
    if dr.is_mask_v(cls):
        data = data % 3 == 0
    elif dr.is_float_v(cls):
        data = 0.15 + 0.8 * data / (2 * count)
    return cls, *(cls(values.tolist()) for values in data)


def flatten(result):
    if isinstance(result, list | tuple):
        return [leaf for item in result for leaf in flatten(item)]
    return [result]


def numbers(dr, value):
    # By rows, since Dr.Jit exports the padding of scalar matrices.
    by_rows = dr.is_matrix_v(value) and not dr.is_jit_v(value)
    return np.array([np.array(row) for row in value] if by_rows else value)


def observe(dr, expression, family, names):
    """Returns a description and the numbers of each result, and then the inputs' gradients."""
    module, name, shape = (FAMILIES | MORE_FAMILIES)[family]
    m = importlib.import_module(f"{dr.__name__}.{module}")
    cls, x, y = operands(dr, m, name, shape)
    dr.enable_grad(x, y)
    scope = {"dr": dr, "m": m, "X": cls, "x": x, "y": y, "shape": shape, **names}
    lanes = m.UInt32 if module != "scalar" else lambda values: values[0]
    scope |= {"i": lanes([2, 0]), "turns": lanes([k % 2 for k in range(dr.width(x))])}
    with contextlib.redirect_stdout(io.StringIO()) as output:
        results = flatten(eval(expression, globals() | scope))
    seen = [(output.getvalue(), None)]
    for result in results:
        is_text = isinstance(result, str | type | enum.Enum | None)
        description = str(result if is_text else type(result)).replace(dr.__name__, "")
        seen.append((description, None if is_text else numbers(dr, result)))
    outputs = [result for result in results if dr.grad_enabled(result)]
    for output in outputs:
        dr.set_grad(output, dr.detach(output))
    dr.enqueue(dr.ADMode.Backward, outputs)
    dr.traverse(dr.ADMode.Backward)
    return seen, [numbers(dr, dr.grad(v)) for v in (x, y) if outputs]


def compare(expression, family, **names):
    """Returns whether Dr.Jit accepts the family, after checking that tracejit then agrees."""
    try:
        expected, expected_gradients = observe(drjit, expression, family, names)
    except Exception:
        return False
    actual, gradients = observe(tracejit, expression, family, names)
    assert [text for text, _ in actual] == [text for text, _ in expected], family
    pairs = [(a, b) for (_, a), (_, b) in zip(actual, expected, strict=True) if b is not None]
    if expected_gradients:  # Where Dr.Jit has no derivative, tracejit may have one.
        pairs += zip(gradients, expected_gradients, strict=True)
    tolerance = 3e-2 if family == "half" else 5e-4
    for ours, theirs in pairs:
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), family
        np.testing.assert_allclose(ours, theirs, tolerance, tolerance, err_msg=family)
    return True


def families_of(expression):
    excepted = {
        family
        for names, families in EXCEPTIONS.items()
        if set(names.split()) & set(re.findall(r"dr\.(\w+)\(", expression)[:1])
        for family in families.split()
    }
    return [family for family in FAMILIES if family not in excepted]


@pytest.mark.parametrize("expression", CASES)
def test_every_family_that_drjit_accepts_agrees(expression):
    assert [family for family in families_of(expression) if compare(expression, family)]


@pytest.mark.parametrize("expression", lines(PLAIN_EXPRESSIONS))
def test_functions_without_arrays_agree(expression):
    assert compare(expression, "float")


@pytest.mark.parametrize("expression", lines(TORCH_EXPRESSIONS))
@pytest.mark.parametrize("family", ["float", "tensor", "int_tensor"])
def test_functions_in_torch_agree(expression, family):
    assert compare(expression, family)


def public_functions(library):
    """Classes with small initials are context managers, which count as functions."""
    names = [name for name in dir(library) if name[0].islower()]
    return {name: getattr(library, name) for name in names if callable(getattr(library, name))}


def test_no_public_function_is_left_out():
    text = "\n".join([*CASES, PLAIN_EXPRESSIONS, TORCH_EXPRESSIONS])
    text += Path(__file__).with_name("test_frozen_functions.py").read_text()
    shared = public_functions(tracejit).keys() & public_functions(drjit).keys()
    # test_types_and_arithmetic.py tries each trait that takes one argument on every type.
    traits = {name for name in shared if name.endswith(("_t", "_v"))}
    # These need C++ code that is built for one of the libraries, so no program runs on both.
    native = {"dispatch", "get_cmake_dir"}
    assert not shared - traits - native - set(re.findall(r"dr\.(\w+)\(", text))
