#include "python/ext/linalg/bind.h"

#include <optional>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/string_view.h"
#include "array/core/array.h"
#include "array/linalg/conjugate_gradients.h"
#include "array/linalg/functions.h"
#include "python/ext/array_object.h"
#include "python/ext/coerce.h"
#include "python/ext/frames.h"
#include "python/ext/function.h"

namespace tracejit::python {
namespace {

namespace linalg = array::linalg;

using array::ArrayRef;
using array::ArrayType;
using linalg::Results;
using linalg::Vectors;

// The first argument names the public function, and the second is the matrix.
struct LinalgCall {
  explicit LinalgCall(const Arguments& args)
      : args(args), name(absl::StrCat("tracejit.linalg.", AsString(args[0]), "()")) {}

  const array::Array& matrix() const { return RequireArray(name, args[1]); }

  // Of a system, one operand may be a sequence or another library's array.
  ArrayRef Operand(size_t position) const {
    if (IsArray(args[position])) return ArrayRef(&Unwrap(args[position]));
    const ArrayType* type = &RequireArray(name, args[3 - position]).type();
    if (!IsFloat(type->element())) type = &type->WithElement(Type::kFloat32);
    if (type->is_nested() && position == 1) RequireArray(name, args[1]);
    return Coerce(type->is_nested() ? type->child() : type->tensor(), args[position]);
  }

  bool Flag(size_t position) const { return AsBool(args[position]); }

  Vectors VectorsFrom(size_t wanted, size_t full) const {
    return !Flag(wanted) ? Vectors::kNone : Flag(full) ? Vectors::kFull : Vectors::kThin;
  }

  std::optional<double> Cutoff(size_t position) const {
    return args.Given(position) ? std::optional(AsDouble(args[position])) : std::nullopt;
  }

  const Arguments& args;
  std::string name;
};

struct Row {
  const char* signature;
  Results (*body)(const LinalgCall& call);
};

constexpr Row kFunctions[] = {
    {"_svd(name, a, vectors, full, /)",
     [](const LinalgCall& x) { return linalg::Svd(x.name, x.matrix(), x.VectorsFrom(2, 3)); }},
    {"_eigh(name, a, upper, vectors, /)",
     [](const LinalgCall& x) {
       return linalg::Eigh(x.name, x.matrix(), x.Flag(2), x.VectorsFrom(3, 3));
     }},
    {"_qr(name, a, full, /)",
     [](const LinalgCall& x) {
       return linalg::Qr(x.name, x.matrix(), x.Flag(2) ? Vectors::kFull : Vectors::kThin);
     }},
    {"_polar(name, a, left, proper, /)",
     [](const LinalgCall& x) { return linalg::Polar(x.name, x.matrix(), x.Flag(2), x.Flag(3)); }},
    {"_cholesky(name, a, upper, /)",
     [](const LinalgCall& x) { return Results{linalg::Cholesky(x.name, x.matrix(), x.Flag(2))}; }},
    {"_inv(name, a, /)",
     [](const LinalgCall& x) { return Results{linalg::Inverse(x.name, x.matrix())}; }},
    {"_det(name, a, /)",
     [](const LinalgCall& x) { return Results{linalg::Determinant(x.name, x.matrix())}; }},
    {"_slogdet(name, a, /)",
     [](const LinalgCall& x) { return linalg::LogDeterminant(x.name, x.matrix()); }},
    {"_pinv(name, a, cutoff, /)",
     [](const LinalgCall& x) {
       return Results{linalg::PseudoInverse(x.name, x.matrix(), x.Cutoff(2))};
     }},
    {"_solve(name, a, b, /)",
     [](const LinalgCall& x) {
       return Results{linalg::Solve(x.name, *x.Operand(1), *x.Operand(2))};
     }},
    {"_solve_triangular(name, a, b, lower, transposed, unit_diagonal, /)",
     [](const LinalgCall& x) {
       const linalg::Triangle triangle = {x.Flag(3), x.Flag(4), x.Flag(5)};
       return Results{linalg::SolveTriangular(x.name, *x.Operand(1), triangle, *x.Operand(2))};
     }},
    {"_lstsq(name, a, b, cutoff, /)",
     [](const LinalgCall& x) {
       return linalg::LeastSquares(x.name, *x.Operand(1), *x.Operand(2), x.Cutoff(3));
     }},
};

array::Arrays ArraysIn(PyObject* list) {
  array::Arrays arrays;
  for (const Object& item : Items(list))
    arrays.emplace_back(&RequireArray("linalg.cg", item.get()));
  return arrays;
}

Object Cg(const Arguments& args) {
  const FrameBarrier barrier;
  const std::vector<Object> like = Items(args[1]);
  const auto wrap = [&](const array::Arrays& arrays) {
    std::vector<Object> objects;
    for (const ArrayRef& array : arrays)
      objects.push_back(WrapLike(like[objects.size()].get(), array));
    return NewList(objects);
  };
  const auto map_of = [&](PyObject* function) -> linalg::LinearMap {
    if (function == Py_None) return {};
    return [function, &wrap](const array::Arrays& x) {
      const FrameBarrier inner;
      return ArraysIn(Call(function, {wrap(x).get()}).get());
    };
  };
  linalg::CgOptions options = {.start = ArraysIn(args[3]),
                               .preconditioner = map_of(args[4]),
                               .relative_tolerance = AsDouble(args[5]),
                               .absolute_tolerance = AsDouble(args[6])};
  if (args.Given(7)) options.max_iterations = AsInt(args[7]);
  for (const Object& name : Items(args[2])) options.names.emplace_back(AsString(name.get()));
  const auto [x, status] = linalg::ConjugateGradients(map_of(args[0]), ArraysIn(args[1]), options);
  return NewTuple({wrap(x), Wrap(status)});
}

}  // namespace

void BindLinalg(PyObject* module) {
  Define(module, "_cg(matrix, b, names, start, preconditioner, rtol, atol, maxiter, /)",
         "The solution's arrays and the status. The functions take and give lists of arrays.", Cg);
  for (const Row& row : kFunctions) {
    Define(module, row.signature, "The results of a function of linalg, as a tuple.",
           [&row](const Arguments& args) {
             std::vector<Object> results;
             for (const ArrayRef& result : row.body(LinalgCall(args))) {
               results.push_back(WrapLike(args[1], result));
             }
             return NewTuple(results);
           });
  }
}

}  // namespace tracejit::python
