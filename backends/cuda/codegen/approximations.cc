#include "backends/cuda/codegen/approximations.h"

#include <numbers>
#include <string>

#include "ir/base/error.h"
#include "ir/base/scalar.h"

namespace tracejit::cuda {

Reg Approximate(Op op, Reg x, Reg y) {
  using std::numbers::ln2;
  using std::numbers::log2e;
  Gpu& gpu = *x.gpu;
  const auto number = [&](double value) { return gpu.Literal(x.type, FromDouble(x.type, value)); };
  // Keeping denormals would take three more instructions for each.
  const auto special = [&](const std::string& name, Reg argument) {
    return gpu.Compute(name + ".approx.ftz.f32", x.type, {argument});
  };
  switch (op) {
    case Op::kSqrt:
    case Op::kRcp:
    case Op::kRsqrt:
    case Op::kSin:
    case Op::kCos: return special(Name(op), x);
    case Op::kExp2: return special("ex2", x);
    case Op::kExp: return special("ex2", x * number(log2e));
    case Op::kLog2: return special("lg2", x);
    case Op::kLog: return special("lg2", x) * number(ln2);
    case Op::kSigmoid: return special("rcp", special("ex2", x * number(-log2e)) + number(1));
    case Op::kMin:
    case Op::kMax:
      if (gpu.architecture().sm < 80) return Apply(op, {x, y});
      return gpu.Compute(op == Op::kMin ? "min.NaN.f32" : "max.NaN.f32", x.type, {x, y});
    default: FailInternal(Name(op), " has no approximation");
  }
}

}  // namespace tracejit::cuda
