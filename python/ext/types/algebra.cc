#include "python/ext/types/algebra.h"

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "array/algebra/formulas.h"
#include "array/algebra/geometry.h"
#include "array/algebra/polar.h"
#include "array/algebra/rotation.h"
#include "array/algebra/term.h"
#include "array/core/convert.h"
#include "array/linalg/functions.h"
#include "python/ext/array_object.h"
#include "python/ext/coerce.h"
#include "python/ext/function.h"
#include "python/ext/types/operands.h"
#include "python/ext/types/python_term.h"

namespace tracejit::python {
namespace {

using array::ArrayRef;
using array::ArrayType;
using array::Requirement;
using array::Term;
using Objects = absl::Span<PyObject* const>;

constexpr int64_t kPolarSteps = 10;

bool IsTensor(PyObject* object) { return IsArray(object) && Unwrap(object).type().is_tensor(); }

// An array of floats that is of no subclass.
bool IsPlainArray(PyObject* object) {
  if (!IsArray(object)) return false;
  const ArrayType& type = Unwrap(object).type();
  return type.binding == Py_TYPE(object) && IsFloat(type.element());
}

// Whether the objects mean as Terms what they mean in Python, and gain from becoming Terms. Traced
// flat arrays alone do not: operations on their objects allocate nothing.
bool SuitTerms(Objects objects) {
  bool gains = false;
  for (PyObject* object : objects) {
    if (PyFloat_CheckExact(object)) continue;
    if (!IsPlainArray(object)) return false;
    gains |= PlainFlatType(object) == nullptr;
  }
  return gains;
}

// Anything but an array counts as floats.
Term ToTerm(absl::string_view call, PyObject* object) {
  if (IsArray(object)) return ArrayRef(&Unwrap(object));
  if (IsNumber(object)) return AsDouble(object);
  const ArrayRef array = ToArray(call, object);
  return IsFloat(array->type().element()) ? array : array::WithElement(*array, Type::kFloat64);
}

Object WrapTerm(const Term& term) {
  return term.array() ? Wrap(term.array()) : NewFloat(term.number());
}

// `formula` is a generic lambda that takes as many operands as there are positions.
template <typename Formula, size_t... kPositions>
Object Evaluate(Formula formula, const Arguments& args, std::index_sequence<kPositions...>) {
  if (SuitTerms({args[kPositions]...}))
    return WrapTerm(formula(ToTerm(args.call, args[kPositions])...));
  return Borrow(formula(PythonTerm(Borrow(args[kPositions]))...).get());
}

// The body of a function that evaluates a template of formulas.h on `count` arguments.
#define TRACEJIT_FORMULA(name, count)                                          \
  [](const Arguments& args) {                                                  \
    const auto formula = []<typename T>(const T& first, const auto&... rest) { \
      return array::name<T>(first, rest...);                                   \
    };                                                                         \
    return Evaluate(formula, args, std::make_index_sequence<count>());         \
  }

[[noreturn]] void Refuse(const Arguments& args, PyObject* object, const Requirement& requirement) {
  PyObject* cls = PyType_Check(object) ? object : reinterpret_cast<PyObject*>(Py_TYPE(object));
  requirement.Refuse(args.call, AsString(GetAttr(cls, "__name__").get()));
}

ArrayRef Argument(const Arguments& args, size_t position, const Requirement& requirement) {
  array::Array* array = UnwrapOrNull(args[position]);
  if (array == nullptr || !requirement.holds(array->type()))
    Refuse(args, args[position], requirement);
  return ArrayRef(array);
}

// The type of the class that is the first argument.
const ArrayType& Dtype(const Arguments& args, const Requirement& requirement) {
  const ArrayType* type = TypeOfClass(args[0]);
  if (type == nullptr || !requirement.holds(*type)) Refuse(args, args[0], requirement);
  return *type;
}

int64_t PolarSteps(const Arguments& args) {
  return args[1] != nullptr ? AsInt(args[1]) : kPolarSteps;
}

Object Hypot(const Arguments& args) {
  if (IsNumber(args[0]) && IsNumber(args[1]))
    return NewFloat(std::hypot(AsDouble(args[0]), AsDouble(args[1])));
  // abs() turns whatever else Python has into an array or a real number.
  const auto operand = [](PyObject* object) {
    PythonTerm term(Borrow(object));
    return IsArray(object) || IsNumber(object) ? term : Apply(Op::kAbs, term);
  };
  const PythonTerm a = operand(args[0]);
  const PythonTerm b = operand(args[1]);
  const Term result = array::Hypot(ToTerm(args.call, a.get()), ToTerm(args.call, b.get()));
  return result.array() ? WrapResult({args[0], args[1]}, result.array()) : WrapTerm(result);
}

Object Normalize(const Arguments& args) {
  if (IsArray(args[0]))
    return WrapResult({args[0]}, array::Normalize(ToTerm(args.call, args[0])).array());
  const PythonTerm vector(Borrow(args[0]));
  return Borrow((vector * Apply(Op::kRcp, Norm(vector))).get());
}

void BindFormulas(PyObject* module) {
  Define(module, "sign(arg, /)",
         "Returns 1 where `arg >= 0` and -1 elsewhere, in the type of `arg`.",
         TRACEJIT_FORMULA(Sign, 1));
  Define(module, "mulsign(arg0, arg1, /)",
         "Returns `arg0` where `arg1 >= 0`, and `-arg0` elsewhere.", TRACEJIT_FORMULA(MulSign, 2));
  Define(module, "step(arg0, arg1, /)",
         "Returns the integer 0 where `arg0 < arg1`, and 1 elsewhere.", TRACEJIT_FORMULA(Step, 2));
  Define(module, "clip(value, min, max)",
         "Returns `value` limited to the interval from `min` to `max`. A NaN stays one.\n\n"
         "At either bound, the derivative is that of `value`.",
         TRACEJIT_FORMULA(Clip, 3));
  Define(module, "lerp(a, b, t)",
         "Returns `(1 - t) * a + t * b`, which is exactly `a` at 0 and exactly `b` at 1.",
         TRACEJIT_FORMULA(Lerp, 3));
  Define(module, "hypot(a, b)",
         "Returns `sqrt(a * a + b * b)`, also where the squares would overflow or underflow.",
         &Hypot);
  Define(module, "safe_sqrt(arg, /)",
         "Like `sqrt`, but gives 0 for negative input, and the derivative 0 near and below zero.",
         TRACEJIT_FORMULA(SafeSqrt, 1));
  Define(module, "safe_asin(arg, /)",
         "Like `asin` of the input clipped to [-1, 1], with a finite derivative at the ends.",
         TRACEJIT_FORMULA(SafeAsin, 1));
  Define(module, "safe_acos(arg, /)",
         "Like `acos` of the input clipped to [-1, 1], with a finite derivative at the ends.",
         TRACEJIT_FORMULA(SafeAcos, 1));
}

void BindVectors(PyObject* module) {
  Define(module, "normalize(arg, /)",
         "Returns `arg` scaled to length 1. The zero vector gives NaN.", &Normalize);
  Define(module, "unit_angle(a, b)",
         "Returns the angle between two unit vectors, accurately also near 0 and pi.",
         TRACEJIT_FORMULA(UnitAngle, 2));
  Define(module, "abs_dot(arg0, arg1, /)", "Returns the absolute value of `dot(arg0, arg1)`.",
         [](const Arguments& args) {
           if (IsPlainArray(args[0]) && IsPlainArray(args[1])) {
             return WrapTerm(array::AbsDot(ToTerm(args.call, args[0]), ToTerm(args.call, args[1])));
           }
           return Own(PyNumber_Absolute(
               Dot(PythonTerm(Borrow(args[0])), PythonTerm(Borrow(args[1]))).get()));
         });
  Define(module, "cross(arg0, arg1, /)", "Returns the cross product of two 3D vectors.",
         [](const Arguments& args) {
           const ArrayRef a = Argument(args, 0, array::kVector3);
           return WrapResult({args[0], args[1]},
                             array::Cross(a, Argument(args, 1, array::kVector3)));
         });
  Define(module, "sphdir(theta, phi)",
         "Returns the unit vector at the angle `theta` from the z axis, and `phi` around it.",
         [](const Arguments& args) {
           const Term theta = ToTerm(args.call, args[0]);
           return Wrap(array::SphericalDirection(theta, ToTerm(args.call, args[1])));
         });
  Define(module, "sh_eval(d, order)",
         R"(Returns the real spherical harmonics up to `order` (at most 10) at the unit vector `d`.

That of degree l and order m is at index `l * (l + 1) + m`, with the Condon-Shortley phase.)",
         [](const Arguments& args) {
           const ArrayRef direction = Argument(args, 0, array::kVector3);
           std::vector<Object> harmonics;
           for (const Term& harmonic : array::SphericalHarmonics(direction, AsInt(args[1]))) {
             harmonics.push_back(WrapTerm(harmonic));
           }
           return NewList(harmonics);
         });
}

void BindMatrices(PyObject* module) {
  Define(module, "diag(arg, /)",
         "Returns the diagonal of a matrix, or the matrix that has a vector as its diagonal.\n\n"
         "A tensor is a vector if it has one axis, and otherwise has matrices in its last two.",
         [](const Arguments& args) {
           if (IsTensor(args[0])) {
             return WrapLike(args[0], array::linalg::TensorDiagonal(args.call, Unwrap(args[0])));
           }
           return Wrap(array::Diagonal(Argument(args, 0, array::kMatrixOrDiagonal)));
         });
  Define(module, "trace(arg, /)",
         "Returns the sum of the diagonal of a matrix, or of the last two axes of a tensor.",
         [](const Arguments& args) {
           if (IsTensor(args[0])) {
             return WrapLike(args[0], array::linalg::TensorTrace(args.call, Unwrap(args[0])));
           }
           return WrapTerm(array::Trace(Argument(args, 0, array::kMatrix)));
         });
  Define(module, "frob(a, /)",
         "Returns the sum of the squares of a matrix's entries: its Frobenius norm, squared.",
         [](const Arguments& args) {
           return WrapTerm(array::SquaredFrobeniusNorm(Argument(args, 0, array::kMatrix)));
         });
  Define(module, "polar_decomp(arg, it=10)",
         R"(Returns an orthogonal matrix Q and a symmetric one P with `Q @ P == arg`.

P has no negative eigenvalue, so Q is a reflection if the determinant is negative, and otherwise a
rotation. The matrix may be singular. `it` limits the number of iterations.)",
         [](const Arguments& args) {
           const ArrayRef matrix = Argument(args, 0, array::kMatrix);
           const auto [q, p] = array::PolarDecomposition(matrix, PolarSteps(args));
           return NewTuple({WrapLike(args[0], q), WrapLike(args[0], p)});
         });
  Define(module, "transform_decompose(a, it=10)",
         R"(Splits an affine 4x4 matrix into a symmetric 3x3 scale, a quaternion and a translation.

The scale comes first, and takes over a reflection. `it` is as in `polar_decomp`.)",
         [](const Arguments& args) {
           const ArrayRef matrix = Argument(args, 0, array::kMatrix4);
           const array::AffineParts parts = array::DecomposeAffine(matrix, PolarSteps(args));
           return NewTuple({Wrap(parts.scale), Wrap(parts.rotation), Wrap(parts.translation)});
         });
  Define(module, "transform_compose(s, q, t, /)",
         "Returns the 4x4 matrix that scales by `s`, rotates by `q` and then translates by `t`.",
         [](const Arguments& args) {
           return Wrap(array::ComposeAffine({Argument(args, 0, array::kMatrix3),
                                             Argument(args, 1, array::kQuaternion),
                                             Argument(args, 2, array::kVector3)}));
         });
}

// Where a class is given, a user's subclass is called, so that its constructor runs.
void BindRotations(PyObject* module) {
  Define(
      module, "rotate(dtype, axis, angle)",
      "Returns the quaternion of type `dtype` that turns by `angle` about the unit vector `axis`.",
      [](const Arguments& args) {
        const ArrayType& type = Dtype(args, array::kQuaternion);
        const ArrayRef axis = Argument(args, 1, array::kVector3);
        // The product turns other real numbers, such as fractions, into floats, and refuses a list.
        const Object angle =
            IsArray(args[2]) ? Borrow(args[2]) : Own(PyNumber_Multiply(args[2], NewFloat(1).get()));
        Object q = Wrap(array::Rotation(type, axis, ToTerm(args.call, angle.get())));
        if (args[0] == type.binding) return q;
        return Own(PyObject_CallObject(args[0], NewTuple(Items(q.get())).get()));
      });
  Define(module, "quat_to_matrix(dtype, q)",
         "Returns the rotation of a unit quaternion as a 3x3 or 4x4 matrix of type `dtype`.",
         [](const Arguments& args) {
           const ArrayType& type = Dtype(args, array::kMatrix3Or4);
           Object matrix =
               Wrap(array::QuaternionToMatrix(type, Argument(args, 1, array::kQuaternion)));
           if (args[0] == type.binding) return matrix;
           return Call(args[0], {matrix.get()});
         });
  Define(module, "quat_apply(arg0, arg1, /)",
         "Returns the 3D vector `arg1` rotated by the unit quaternion `arg0`.",
         [](const Arguments& args) {
           const ArrayRef q = Argument(args, 0, array::kQuaternion);
           return WrapLike(args[1], array::Rotate(q, Argument(args, 1, array::kVector3)));
         });
  Define(module, "matrix_to_quat(arg, /)",
         "Returns the unit quaternion of a 3x3 rotation matrix, or of the rotation in a 4x4 one.",
         [](const Arguments& args) {
           return Wrap(array::MatrixToQuaternion(Argument(args, 0, array::kMatrix3Or4)));
         });
  Define(module, "euler_to_quat(arg, /)",
         "Returns the quaternion that turns about the fixed x, y and z axes, in that order.",
         [](const Arguments& args) {
           return Wrap(array::EulerToQuaternion(Argument(args, 0, array::kVector3)));
         });
  Define(module, "quat_to_euler(arg, /)",
         "The inverse of `euler_to_quat`. At a right angle about y, the angle about z is zero.",
         [](const Arguments& args) {
           return Wrap(array::QuaternionToEuler(Argument(args, 0, array::kQuaternion)));
         });
  Define(module, "slerp(a, b, t)",
         "Interpolates from the unit quaternion `a` to `b` at constant speed, the short way round.",
         [slerp = TRACEJIT_FORMULA(Slerp, 3)](const Arguments& args) {
           Argument(args, 0, array::kQuaternion);
           Argument(args, 1, array::kQuaternion);
           return slerp(args);
         });
}

#undef TRACEJIT_FORMULA

}  // namespace

void BindAlgebra(PyObject* module) {
  SetTermModule(module);
  BindFormulas(module);
  BindVectors(module);
  BindMatrices(module);
  BindRotations(module);
}

}  // namespace tracejit::python
