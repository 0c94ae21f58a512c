#include "array/algebra/hypercomplex.h"

#include <numbers>
#include <optional>

#include "ad/tape/ops.h"
#include "array/core/convert.h"
#include "array/core/elementwise.h"

namespace tracejit::array {
namespace {

using ad::Value;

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

// A divisor that keeps the squares of the components in range. Any constant would give the same
// function, so it needs no derivative.
Value Magnitude(const Complex& z) {
  const Value largest = ad::Apply(Op::kMax, Of(Op::kAbs, z.re.var()), Of(Op::kAbs, z.im.var()));
  const Value usable = (largest > 0) & (largest * 0.5 < largest);
  return ad::Select(usable, largest, ad::Like(largest, 1));
}

Value Abs(const Complex& z) {
  const Value scale = Magnitude(z);
  const Value x = z.re / scale;
  const Value y = z.im / scale;
  return Of(Op::kSqrt, Fma(x, x, y * y)) * scale;
}

Complex Rcp(const Complex& z) {
  const Value scale = Magnitude(z);
  const Value x = z.re / scale;
  const Value y = z.im / scale;
  const Value divisor = Fma(x, x, y * y) * scale;
  return {x / divisor, -y / divisor};
}

Complex Sqrt(const Complex& z) {
  // The larger component comes from a sum without cancellation, and the smaller from it.
  const Value right = z.re >= 0;
  const Value large = Of(Op::kSqrt, 0.5 * Abs(z) + 0.5 * ad::Select(right, z.re, -z.re));
  const Value small = 0.5 * z.im / ad::Select(ad::Equal(large, 0), ad::Like(large, 1), large);
  const Value sign = ad::Apply(Op::kCopySign, ad::Like(large, 1), z.im.var());
  return {ad::Select(right, large, small * sign), ad::Select(right, small, large * sign)};
}

Complex Exp(const Complex& z) {
  const Value radius = Of(Op::kExp, z.re);
  return {radius * Of(Op::kCos, z.im), radius * Of(Op::kSin, z.im)};
}

Complex Log(const Complex& z) { return {Of(Op::kLog, Abs(z)), ad::Apply(Op::kAtan2, z.im, z.re)}; }

Complex Sinh(const Complex& z) {
  return {Of(Op::kSinh, z.re) * Of(Op::kCos, z.im), Of(Op::kCosh, z.re) * Of(Op::kSin, z.im)};
}

Complex Cosh(const Complex& z) {
  return {Of(Op::kCosh, z.re) * Of(Op::kCos, z.im), Of(Op::kSinh, z.re) * Of(Op::kSin, z.im)};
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

Complex Atanh(const Complex& z) { return (Log(1 + z) - Log(1 - z)) * 0.5; }

std::optional<Complex> Extension(Op op, const Complex& z) {
  switch (op) {
    case Op::kRcp: return Rcp(z);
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
    default: return std::nullopt;
  }
}

ArrayRef FromComponents(const ArrayType& type, absl::Span<const Value> components) {
  return Generate(type, components.size(),
                  [&](size_t i) { return MakeLeaf(type.child(), components[i]); });
}

// A quaternion lies in a complex plane: that of 1 and of its own imaginary direction.
ArrayRef QuaternionFunction(Op op, const Array& q) {
  if (q.type().element() == Type::kFloat16) {
    return WithElement(*QuaternionFunction(op, *WithElement(q, Type::kFloat32)), Type::kFloat16);
  }
  const Value x = q[0].value;
  const Value y = q[1].value;
  const Value z = q[2].value;
  const Value w = q[3].value;
  const Value imaginary = Fma(x, x, Fma(y, y, z * z));
  if (op == Op::kAbs) return MakeLeaf(q.type().child(), Of(Op::kSqrt, Fma(w, w, imaginary)));
  if (op == Op::kRcp) {
    const Value norm = Fma(w, w, imaginary);
    return FromComponents(q.type(), {-x / norm, -y / norm, -z / norm, w / norm});
  }

  // A real quaternion has no direction. A tiny length gives the limit, derivatives included.
  const Value is_real = ad::Equal(imaginary, 0);
  Value tiny = ad::Like(w, w.type() == Type::kFloat64 ? 0x1p-80 : 0x1p-40);
  if (op == Op::kSqrt || op == Op::kRsqrt || op == Op::kLog || op == Op::kLog2) {
    // It must also be tiny beside the distance to the singularity at zero.
    const Value relative = tiny * Of(Op::kAbs, w.var());
    tiny = ad::Select((relative > 0) & (relative < tiny), relative, tiny);
  }
  const Value root = Of(Op::kSqrt, ad::Select(is_real, 1 + imaginary / tiny / tiny, imaginary));
  const Value length = ad::Select(is_real, root * tiny, root);
  const std::optional<Complex> near = Extension(op, {w, length});
  const std::optional<Complex> exact = Extension(op, {w, ad::Like(w, 0)});
  if (!near || !exact) return Apply(op, q);

  // The two differ on a singularity, and on a branch cut, where the result takes the direction of
  // i.
  const Value scale = near->im / length;
  const Value first = ad::Select(is_real & (Of(Op::kAbs, exact->im) > 0), exact->im, x * scale);
  const Value real = ad::Select(is_real & ~ad::Equal(near->re, exact->re), exact->re, near->re);
  return FromComponents(q.type(), {first, y * scale, z * scale, real});
}

}  // namespace

ArrayRef HypercomplexProduct(const Array& a, const Array& b) {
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

ArrayRef HypercomplexFunction(Op op, const Array& a) {
  if (op == Op::kNeg) return Apply(op, a);
  if (a.type().kind() == Kind::kQuaternion) return QuaternionFunction(op, a);
  const Complex z = {a[0].value, a[1].value};
  if (op == Op::kAbs) return MakeLeaf(a.type().child(), Abs(z));
  const std::optional<Complex> result = Extension(op, z);
  return result ? FromComponents(a.type(), {result->re, result->im}) : Apply(op, a);
}

}  // namespace tracejit::array
