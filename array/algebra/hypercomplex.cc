#include "array/algebra/hypercomplex.h"

#include <cstddef>
#include <limits>
#include <numbers>
#include <optional>
#include <utility>

#include "absl/container/inlined_vector.h"
#include "ad/rules/length.h"
#include "ad/tape/magnitude.h"
#include "ad/tape/ops.h"
#include "array/core/convert.h"
#include "array/core/elementwise.h"
#include "ir/base/error.h"
#include "ir/trace/fast_math.h"

namespace tracejit::array {
namespace {

using ad::Value;
using Parts = absl::InlinedVector<Value, 4>;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

Value Fma(const Value& a, const Value& b, const Value& c) { return ad::Apply(Op::kFma, a, b, c); }
Value Of(Op op, const Value& a) { return ad::Apply(op, a); }

struct Complex {
  Value re;
  Value im;
};

Complex operator-(const Complex& a, const Complex& b) { return {a.re - b.re, a.im - b.im}; }
Complex operator+(double a, const Complex& b) { return {a + b.re, b.im}; }
Complex operator-(double a, const Complex& b) { return {a - b.re, -b.im}; }
Complex operator*(const Complex& a, double b) { return {a.re * b, a.im * b}; }
Complex operator*(const Complex& a, const Complex& b) {
  return {Fma(a.re, b.re, -(a.im * b.im)), Fma(a.re, b.im, a.im * b.re)};
}
Complex TimesI(const Complex& z) { return {-z.im, z.re}; }
Complex OverI(const Complex& z) { return {z.im, -z.re}; }

Value Abs(const Complex& z) { return ad::Length({z.re, z.im}); }

// One over a number is `conjugate / squares * scale`, where no part overflows or underflows.
struct Divisor {
  Divisor(Parts parts, size_t real) : conjugate(std::move(parts)) {
    scale = ad::MagnitudeOf(conjugate).inverse;
    for (Value& part : conjugate) {
      part = part * scale;
      squares = squares ? Fma(part, part, squares) : part * part;
    }
    const Value is_infinite = ad::Equal(squares, kInfinity);
    for (size_t i = 0; i < conjugate.size(); ++i) {
      Value& part = conjugate[i];
      part = ad::Select(is_infinite, ad::Like(part, 0), i == real ? part : -part);
    }
    // Dividing by zero then does to each part what it does to a real number.
    conjugate[real] = ad::Select(ad::Equal(squares, 0), ad::Like(squares, 1), conjugate[real]);
  }

  Parts Inverse() const {
    Parts parts;
    for (const Value& part : conjugate) parts.push_back(part / squares * scale);
    return parts;
  }

  Parts conjugate;
  Value squares;
  Value scale;
};

Complex Rcp(const Complex& z) {
  const Parts parts = Divisor({z.re, z.im}, 0).Inverse();
  return {parts[0], parts[1]};
}

// Zero where `factor` is, even if `growth` has overflowed.
Value Grown(const Value& factor, const Value& growth) {
  return ad::Apply(Op::kScale, factor, growth);
}

// A quarter where the magnitude of `z` may overflow, and otherwise 1.
Value Headroom(const Complex& z) {
  const Value bound = Of(Op::kAbs, z.re.var()) + Of(Op::kAbs, z.im.var());
  return ad::Select(bound < kInfinity, ad::Like(bound, 1), ad::Like(bound, 0.25));
}

Complex Sqrt(const Complex& z) {
  // The larger component comes from a sum without cancellation, and the smaller from it.
  const Value right = z.re >= 0;
  const Value scale = Headroom(z);
  const Value x = z.re * scale;
  const Value mean = 0.5 * Abs({x, z.im * scale}) + 0.5 * ad::Select(right, x, -x);
  const Value large = Of(Op::kSqrt, mean) * ad::Select(scale < 1, ad::Like(x, 2), scale);
  const Value small = 0.5 * z.im / ad::Select(ad::Equal(large, 0), ad::Like(large, 1), large);
  const Value sign = ad::Apply(Op::kCopySign, ad::Like(large, 1), z.im.var());
  return {ad::Select(right, large, small * sign), ad::Select(right, small, large * sign)};
}

Complex Exp(const Complex& z) {
  const Value radius = Of(Op::kExp, z.re);
  return {radius * Of(Op::kCos, z.im), Grown(Of(Op::kSin, z.im), radius)};
}

Complex Log(const Complex& z) {
  const Value scale = Headroom(z);
  const Value real = Of(Op::kLog, Abs({z.re * scale, z.im * scale}));
  return {ad::Select(scale < 1, real + 2 * std::numbers::ln2, real),
          ad::Apply(Op::kAtan2, z.im, z.re)};
}

Complex Expm1(const Complex& z) {
  const Value sine = Of(Op::kSin, 0.5 * z.im);
  return {Of(Op::kExpm1, z.re) * Of(Op::kCos, z.im) - 2 * sine * sine, Exp(z).im};
}

Complex Log1p(const Complex& z) {
  const Complex far = Log(1 + z);
  const Value near = 0.5 * Of(Op::kLog1p, Fma(z.im, z.im, z.re * (2 + z.re)));
  return {ad::Select(Abs({z.re.var(), z.im.var()}) < 0.5, near, far.re), far.im};
}

Complex Sinh(const Complex& z) {
  return {Of(Op::kSinh, z.re) * Of(Op::kCos, z.im), Grown(Of(Op::kSin, z.im), Of(Op::kCosh, z.re))};
}

Complex Cosh(const Complex& z) {
  return {Of(Op::kCosh, z.re) * Of(Op::kCos, z.im), Grown(Of(Op::kSin, z.im), Of(Op::kSinh, z.re))};
}

Complex Tanh(const Complex& z) {
  // The addition theorem, since sinh / cosh overflows.
  const Value t = Of(Op::kTanh, z.re);
  const Value u = Of(Op::kTan, z.im);
  return Complex{t, u} * Rcp({ad::Like(t, 1), t * u});
}

// The inverse functions follow Kahan's "Branch Cuts for Complex Elementary Functions".
Complex Asin(const Complex& z) {
  const Complex a = Sqrt(1 - z);
  const Complex b = Sqrt(1 + z);
  return {ad::Apply(Op::kAtan2, z.re, a.re * b.re - a.im * b.im),
          Of(Op::kAsinh, a.re * b.im - a.im * b.re)};
}

Complex Acos(const Complex& z) {
  const Complex a = Sqrt(1 - z);
  const Complex b = Sqrt(1 + z);
  return {2 * ad::Apply(Op::kAtan2, a.re, b.re), Of(Op::kAsinh, b.re * a.im - b.im * a.re)};
}

Complex Acosh(const Complex& z) {
  const Complex a = Sqrt(-1 + z);
  const Complex b = Sqrt(1 + z);
  return {Of(Op::kAsinh, a.re * b.re + a.im * b.im), 2 * ad::Apply(Op::kAtan2, a.im, b.re)};
}

Complex Atanh(const Complex& z) {
  // The logarithms cancel near zero and far from it. They serve near 1 and -1, and at infinity.
  const Complex logs = (Log(1 + z) - Log(1 - z)) * 0.5;
  const Value size = ad::Length({ad::Like(z.re, 1), z.re, z.im});
  const Value ratio = z.re / size / size * 2;
  const Value cancels = Of(Op::kAbs, ratio.var()) < 0.5;
  const Value y = z.im / size;
  const Value angle =
      ad::Apply(Op::kAtan2, y / size * 2, (1 - z.re) / size * ((1 + z.re) / size) - y * y);
  return {ad::Select(cancels, 0.5 * Of(Op::kAtanh, ratio), logs.re),
          ad::Select(size < kInfinity, 0.5 * angle, logs.im)};
}

std::optional<Complex> Extension(Op op, const Complex& z) {
  switch (op) {
    case Op::kSqrt: return Sqrt(z);
    case Op::kRsqrt: return Rcp(Sqrt(z));
    case Op::kExp: return Exp(z);
    case Op::kExp2: return Exp(z * std::numbers::ln2);
    case Op::kLog: return Log(z);
    case Op::kLog2: return Log(z) * std::numbers::log2e;
    case Op::kSin: return OverI(Sinh(TimesI(z)));
    case Op::kCos: return Cosh(TimesI(z));
    case Op::kTan: return OverI(Tanh(TimesI(z)));
    case Op::kAsin: return Asin(z);
    case Op::kAcos: return Acos(z);
    case Op::kAtan: return OverI(Atanh(TimesI(z)));
    case Op::kSinh: return Sinh(z);
    case Op::kCosh: return Cosh(z);
    case Op::kTanh: return Tanh(z);
    case Op::kAsinh: return OverI(Asin(TimesI(z)));
    case Op::kAcosh: return Acosh(z);
    case Op::kAtanh: return Atanh(z);
    case Op::kExpm1: return Expm1(z);
    case Op::kLog1p: return Log1p(z);
    case Op::kErfc:
    case Op::kDigamma:
    case Op::kSigmoid:
    case Op::kSoftplus:
      Fail(ErrorKind::kType, CallText(Name(op)),
           ": needs real numbers. To apply it to each component, pass the `array` of the value.");
    default: return std::nullopt;
  }
}

ArrayRef FromComponents(const ArrayType& type, absl::Span<const Value> components) {
  return Generate(type, components.size(),
                  [&](size_t i) { return MakeLeaf(type.child(), components[i]); });
}

Parts PartsOf(const Array& a) {
  Parts parts;
  for (const ArrayRef& entry : a.entries) parts.push_back(entry->value);
  return parts;
}

size_t RealPosition(const Array& a) { return a.type().kind() == Kind::kComplex ? 0 : 3; }

// Float16 is computed in Float32.
bool IsHalf(const Array& a) { return a.type().element() == Type::kFloat16; }
ArrayRef Wide(const Array& a) { return WithElement(a, Type::kFloat32); }
ArrayRef Narrow(const ArrayRef& a) { return WithElement(*a, Type::kFloat16); }

// A quaternion lies in a complex plane: that of 1 and of its own imaginary direction.
ArrayRef QuaternionFunction(Op op, const Array& q) {
  const Value x = q[0].value;
  const Value y = q[1].value;
  const Value z = q[2].value;
  const Value w = q[3].value;

  // A real quaternion has no direction. A tiny length gives the limit, derivatives included.
  const Value is_real = ad::Equal(ad::Length({x.var(), y.var(), z.var()}), 0);
  Value tiny = ad::Like(w, w.type() == Type::kFloat64 ? 0x1p-80 : 0x1p-40);
  if (op == Op::kSqrt || op == Op::kRsqrt || op == Op::kLog || op == Op::kLog2) {
    // It must also be tiny beside the distance to the singularity at zero.
    const Value relative = tiny * Of(Op::kAbs, w.var());
    tiny = ad::Select((relative > 0) & (relative < tiny), relative, tiny);
  }
  const Value length = ad::Length({x, y, z, ad::Select(is_real, tiny, ad::Like(w, 0))});
  const std::optional<Complex> near = Extension(op, {w, length});
  const std::optional<Complex> exact = Extension(op, {w, ad::Like(w, 0)});
  if (!near || !exact) return Apply(op, q);

  // The two differ on a singularity, and on a branch cut, where the result takes the direction of
  // i.
  const auto along = [&](const Value& part) { return part / length * near->im; };
  const Value first = ad::Select(is_real & (Of(Op::kAbs, exact->im) > 0), exact->im, along(x));
  const Value real = ad::Select(is_real & ~ad::Equal(near->re, exact->re), exact->re, near->re);
  return FromComponents(q.type(), {first, along(y), along(z), real});
}

}  // namespace

ArrayRef HypercomplexProduct(const Array& a, const Array& b) {
  if (IsHalf(a)) return Narrow(HypercomplexProduct(*Wide(a), *Wide(b)));
  if (a.type().kind() == Kind::kComplex) {
    const Complex product = Complex{a[0].value, a[1].value} * Complex{b[0].value, b[1].value};
    return FromComponents(a.type(), {product.re, product.im});
  }
  const auto term = [&](size_t i, size_t j) { return a[i].value * b[j].value; };
  const auto imaginary = [&](size_t i) {
    const size_t j = (i + 1) % 3;
    const size_t k = (i + 2) % 3;
    return (term(3, i) + term(i, 3)) + (term(j, k) - term(k, j));
  };
  const Value real = (term(3, 3) - term(0, 0)) - (term(1, 1) + term(2, 2));
  return FromComponents(a.type(), {imaginary(0), imaginary(1), imaginary(2), real});
}

ArrayRef HypercomplexQuotient(const Array& a, const Array& b) {
  if (IsHalf(a)) return Narrow(HypercomplexQuotient(*Wide(a), *Wide(b)));
  const ArrayType& type = a.type();
  const Divisor divisor(PartsOf(b), RealPosition(b));
  const ArrayRef scaled =
      MapLeaves(a, type, [&](Array& part) { return part.value * divisor.scale; });
  const ArrayRef product = HypercomplexProduct(*scaled, *FromComponents(type, divisor.conjugate));
  return MapLeaves(*product, type, [&](Array& part) { return part.value / divisor.squares; });
}

ArrayRef HypercomplexPower(const Array& base, const Array& exponent) {
  if (IsHalf(base)) return Narrow(HypercomplexPower(*Wide(base), *Wide(exponent)));
  const ArrayRef logarithm = HypercomplexFunction(Op::kLog, base);
  Parts power =
      PartsOf(*HypercomplexFunction(Op::kExp, *HypercomplexProduct(*logarithm, exponent)));

  const size_t real = RealPosition(base);
  const Value& n = exponent[real].value;
  Value is_zero = ad::Equal(base[real].value, 0);
  Value is_real = ad::Equal(n, n);
  for (size_t i = 0; i < power.size(); ++i) {
    if (i == real) continue;
    is_zero = is_zero & ad::Equal(base[i].value, 0);
    is_real = is_real & ad::Equal(exponent[i].value, 0);
  }
  const auto exponent_is = [&](double whole) { return is_real & ad::Equal(n, whole); };
  const Value has_limit = is_zero & ((n > 0) | exponent_is(0));
  // At zero, the first and the second power have derivatives of those orders.
  const ArrayRef square = HypercomplexProduct(base, base);
  for (size_t i = 0; i < power.size(); ++i) {
    Value limit = ad::Select(exponent_is(0), ad::Like(n, i == real ? 1 : 0), ad::Like(n, 0));
    limit = ad::Select(exponent_is(1), base[i].value, limit);
    limit = ad::Select(exponent_is(2), (*square)[i].value, limit);
    power[i] = ad::Select(has_limit, limit, power[i]);
  }
  return FromComponents(base.type(), power);
}

ArrayRef HypercomplexFunction(Op op, const Array& a) {
  if (op == Op::kNeg) return Apply(op, a);
  if (IsHalf(a)) return Narrow(HypercomplexFunction(op, *Wide(a)));
  // The formulas divide sines by tiny angles.
  const trace::ExactRounding exact(a.type().backend());
  if (op == Op::kAbs) return MakeLeaf(a.type().child(), ad::Length(PartsOf(a)));
  if (op == Op::kRcp)
    return FromComponents(a.type(), Divisor(PartsOf(a), RealPosition(a)).Inverse());
  if (a.type().kind() == Kind::kQuaternion) return QuaternionFunction(op, a);
  const Complex z = {a[0].value, a[1].value};
  const std::optional<Complex> result = Extension(op, z);
  return result ? FromComponents(a.type(), {result->re, result->im}) : Apply(op, a);
}

}  // namespace tracejit::array
