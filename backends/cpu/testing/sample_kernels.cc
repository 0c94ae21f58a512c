#include "backends/cpu/testing/sample_kernels.h"

#include <array>
#include <map>
#include <random>
#include <vector>

#include "backends/cpu/testing/kernel_builder.h"
#include "ir/math/expand.h"

namespace tracejit::cpu::samples {
namespace {

using Access = BufferUse::Access;
using enum Op;

constexpr Type kFloat = Type::kFloat32;

// Records composite ops. Equal expansions are merged, so one must not outlive its block.
class Composites : public math::Emitter {
 public:
  explicit Composites(KernelBuilder& k) : k_(k) {}

  ValueId Apply(Op op, ValueId x) {
    return math::Expand(*this, op, k_.TypeOf(x), {{x, k_.TypeOf(x)}}).id;
  }

  math::Term Constant(Type type, Bits bits) override {
    return Merge({static_cast<uint64_t>(kLiteral), static_cast<uint64_t>(type), bits}, type,
                 [&] { return k_.Varying(k_.Literal(type, bits)); });
  }

  math::Term Primitive(Op op, Type type, absl::Span<const math::Term> operands) override {
    std::array<ValueId, 3> ids = {kNoValue, kNoValue, kNoValue};
    for (size_t i = 0; i < operands.size(); ++i) ids[i] = operands[i].id;
    return Merge({static_cast<uint64_t>(op), static_cast<uint64_t>(type), ids[0], ids[1], ids[2]},
                 type, [&] {
                   return IsConversion(op) ? k_.Convert(type, ids[0], op)
                                           : k_.Apply(op, ids[0], ids[1], ids[2]);
                 });
  }

  std::vector<math::Term> Rarely(math::Term condition, absl::Span<const math::Term> usual,
                                 absl::FunctionRef<std::vector<math::Term>()> slow) override {
    std::vector<math::Term>& results = rare_[condition.id];
    if (!results.empty()) return results;
    for (const math::Term& term : usual) results.push_back({k_.Variable(term.id), term.type});
    k_.If(condition.id, [&] {
      const auto outside = known_;
      const std::vector<math::Term> terms = slow();
      for (size_t i = 0; i < terms.size(); ++i) k_.Set(results[i].id, terms[i].id, condition.id);
      known_ = outside;
    });
    for (math::Term& result : results) result.id = k_.Get(result.id);
    return results;
  }

 private:
  math::Term Merge(const std::array<uint64_t, 5>& key, Type type,
                   absl::FunctionRef<ValueId()> emit) {
    if (!known_.contains(key)) known_[key] = emit();
    return {known_[key], type};
  }

  KernelBuilder& k_;
  std::map<std::array<uint64_t, 5>, ValueId> known_;
  std::map<uint64_t, std::vector<math::Term>> rare_;
};

ValueId Horner(KernelBuilder& k, ValueId x, int steps) {
  ValueId y = x;
  for (int step = 0; step < steps; ++step) y = k.Apply(kFma, y, x, k.Float(1.0 / (step + 2)));
  return y;
}

ValueId Scaled(KernelBuilder& k, ValueId x, uint32_t size) {
  return k.Convert(Type::kUInt32, k.Apply(kMul, x, k.Float(size - 0.5)));
}

}  // namespace

Sample Axpy() {
  KernelBuilder k;
  const ValueId x = k.Input(kFloat);
  const ValueId y = k.Input(kFloat);
  k.Output(k.Apply(kFma, x, k.Float(2.5), y));
  return k.Finish();
}

Sample SquaredDistance() {
  KernelBuilder k;
  const ValueId x = k.Input(kFloat);
  const ValueId difference = k.Apply(kSub, x, k.Input(kFloat));
  k.Reduce(ReduceOp::kAdd, k.Apply(kMul, difference, difference));
  return k.Finish();
}

Sample Polynomial(int steps) {
  KernelBuilder k;
  k.Output(Horner(k, k.Input(kFloat), steps));
  return k.Finish();
}

Sample Formula(int size) {
  KernelBuilder k;
  std::mt19937 random(1);
  const ValueId x = k.Input(kFloat);
  std::array<ValueId, 8> live = {};
  for (size_t i = 0; i < live.size(); ++i)
    live[i] = k.Apply(kAdd, x, k.Float(0.1 * static_cast<double>(i)));
  // Like a gradient, the second half reads the values of the first, backwards.
  std::vector<ValueId> tape;
  for (int step = 0; step < size / 2; ++step) {
    const ValueId a = live[random() % live.size()];
    ValueId b = live[random() % live.size()];
    if (step >= size / 4 && !tape.empty()) {
      b = tape.back();
      tape.pop_back();
    }
    const ValueId product = k.Apply(kMul, a, k.Float(0.4));
    const ValueId result = k.Apply(kFma, b, k.Float(0.6), product);
    live[random() % live.size()] = result;
    if (step < size / 4) tape.push_back(result);
  }
  ValueId sum = x;
  for (const ValueId value : live) sum = k.Apply(kAdd, sum, value);
  k.Output(sum);
  return k.Finish();
}

Sample Functions(Type type) {
  KernelBuilder k;
  Composites composites(k);
  const ValueId x = k.Convert(type, k.Input(kFloat));
  const ValueId root = k.Apply(kSqrt, x);
  const ValueId d = k.Apply(kDiv, composites.Apply(kLog, x), root);
  const ValueId first = composites.Apply(kErf, d);
  const ValueId second = composites.Apply(kErf, k.Apply(kSub, d, root));
  k.Output(k.Convert(kFloat, k.Apply(kFma, composites.Apply(kExp, x), second, first)));
  return k.Finish();
}

Sample Spectrum(int count) {
  KernelBuilder k;
  Composites composites(k);
  const ValueId x = k.Input(kFloat);
  ValueId signal = x;
  std::vector<ValueId> waves;
  for (int i = 1; i <= count; ++i) {
    const ValueId phase = k.Apply(kMul, x, k.Float(i + 0.5));
    for (const Op op : {kSin, kCos}) waves.push_back(composites.Apply(op, phase));
    signal = k.Apply(kAdd, signal, waves.back());
  }
  for (const ValueId wave : waves) k.Reduce(ReduceOp::kAdd, k.Apply(kMul, signal, wave));
  return k.Finish();
}

Sample RandomWalk() {
  KernelBuilder k;
  const auto wide = [&](Bits bits) { return k.Literal(Type::kUInt64, bits); };
  const ValueId state = k.Variable(k.Convert(Type::kUInt64, k.Lane()));
  const ValueId zero = k.Varying(k.Float(0));
  const ValueId x = k.Variable(zero);
  const ValueId y = k.Variable(zero);
  const ValueId active = k.Variable(k.Valid());
  k.While([&] { return k.Get(active); },
          [&](ValueId mask) {
            const auto draw = [&] {
              const ValueId product = k.Apply(kMul, wide(6364136223846793005), k.Get(state));
              const ValueId next = k.Apply(kAdd, product, wide(1));
              k.Set(state, next, mask);
              const ValueId high = k.Convert(Type::kUInt32, k.Apply(kShr, next, wide(40)));
              return k.Apply(kMul, k.Convert(kFloat, high), k.Float(0x1p-24));
            };
            Composites composites(k);
            const ValueId length = k.Apply(kSqrt, draw());
            const ValueId angle = k.Apply(kMul, draw(), k.Float(6.2831853));
            const ValueId dx = composites.Apply(kCos, angle);
            const ValueId dy = composites.Apply(kSin, angle);
            k.Set(x, k.Apply(kFma, length, dx, k.Get(x)), mask);
            k.Set(y, k.Apply(kFma, length, dy, k.Get(y)), mask);
            k.Set(active, k.Apply(kAnd, mask, k.Apply(kLt, length, k.Float(0.8))));
          });
  k.Output(k.Apply(kAdd, k.Get(x), k.Get(y)));
  return k.Finish();
}

Sample Histogram(uint32_t bins) {
  KernelBuilder k;
  const ValueId x = k.Input(kFloat);
  const ValueId bin = Scaled(k, x, bins);
  k.Scatter(k.AddBuffer(kFloat, Access::kCombine, ReduceOp::kAdd), ReduceOp::kAdd, x, bin,
            k.Valid());
  return k.Finish();
}

Sample Lookup(uint32_t size, int count) {
  KernelBuilder k;
  ValueId sum = k.Input(kFloat);
  const uint32_t table = k.AddBuffer(kFloat, Access::kRead);
  const ValueId first = Scaled(k, sum, size - count);
  const ValueId valid = k.Valid();
  for (int i = 0; i < count; ++i) {
    const ValueId index = k.Apply(kAdd, first, k.UInt(i));
    const ValueId inside = k.Apply(kLt, index, k.UInt(size));
    k.Report(index, k.Apply(kAnd, valid, k.Apply(kNot, inside)));
    sum = k.Apply(kAdd, sum, k.Gather(table, index, k.Apply(kAnd, valid, inside)));
  }
  k.Output(sum);
  return k.Finish();
}

Sample Mandelbrot() {
  KernelBuilder k;
  const ValueId lane = k.Lane();
  const auto coordinate = [&](Op op, double start) {
    const ValueId pixel = k.Convert(kFloat, k.Apply(op, lane, k.UInt(1024)));
    const ValueId scale = k.Float(3.0 / 1024);
    return k.Apply(kFma, pixel, scale, k.Float(start));
  };
  const ValueId cx = coordinate(kMod, -2);
  const ValueId cy = coordinate(kDiv, -1.5);
  const ValueId re = k.Variable(cx);
  const ValueId im = k.Variable(cy);
  const ValueId count = k.Variable(k.Varying(k.UInt(0)));
  const ValueId active = k.Variable(k.Valid());
  ValueId x = kNoValue;
  ValueId y = kNoValue;
  ValueId yy = kNoValue;
  k.While(
      [&] {
        x = k.Get(re);
        y = k.Get(im);
        yy = k.Apply(kMul, y, y);
        const ValueId norm = k.Apply(kFma, x, x, yy);
        const ValueId near = k.Apply(kLt, norm, k.Float(4));
        const ValueId steps = k.Get(count);
        const ValueId goes_on = k.Apply(kAnd, near, k.Apply(kLt, steps, k.UInt(256)));
        k.Set(active, k.Apply(kAnd, k.Get(active), goes_on));
        return k.Get(active);
      },
      [&](ValueId mask) {
        k.Set(re, k.Apply(kAdd, k.Apply(kFma, x, x, k.Apply(kNeg, yy)), cx), mask);
        k.Set(im, k.Apply(kFma, k.Apply(kAdd, x, x), y, cy), mask);
        const ValueId steps = k.Get(count);
        k.Set(count, k.Apply(kAdd, steps, k.UInt(1)), mask);
      });
  k.Output(k.Get(count));
  return k.Finish();
}

Sample Pendulum(uint32_t steps) {
  KernelBuilder k;
  const ValueId angle = k.Variable(k.Input(kFloat));
  const ValueId speed = k.Variable(k.Varying(k.Float(0)));
  const ValueId step = k.Variable(k.UInt(0));
  const ValueId last = k.UInt(steps);
  const ValueId one = k.UInt(1);
  k.While([&] { return k.Apply(kLt, k.Get(step), last); },
          [&](ValueId) {
            const ValueId q = k.Get(angle);
            const ValueId p = k.Get(speed);
            const ValueId sine = Composites(k).Apply(kSin, q);
            k.Set(angle, k.Apply(kFma, p, k.Float(0.01), q));
            k.Set(speed, k.Apply(kFma, sine, k.Float(-0.01), p));
            k.Set(step, k.Apply(kAdd, k.Get(step), one));
          });
  k.Output(k.Get(angle));
  return k.Finish();
}

Sample SharedFunction(int calls) {
  KernelBuilder f;
  Composites composites(f);
  ValueId angle = f.Parameter(kFloat);
  for (int i = 0; i < 10; ++i) {
    const ValueId scaled = f.Apply(kMul, angle, f.Float(0.9));
    angle = composites.Apply(kSin, f.Apply(kAdd, scaled, f.Float(0.1 * i)));
  }
  KernelBuilder k;
  const uint32_t sines = k.AddFunction(f.Return({angle}));
  const ValueId x = k.Input(kFloat);
  ValueId y = x;
  for (int i = 0; i < calls; ++i) y = k.Call(k.function(sines), {sines}, {k.Apply(kAdd, y, x)})[0];
  k.Output(y);
  return k.Finish();
}

}  // namespace tracejit::cpu::samples
