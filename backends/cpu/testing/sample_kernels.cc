#include "backends/cpu/testing/sample_kernels.h"

#include <array>
#include <random>
#include <vector>

#include "backends/cpu/testing/kernel_builder.h"

namespace tracejit::cpu::samples {
namespace {

using Access = BufferUse::Access;
using enum Op;

constexpr Type kFloat = Type::kFloat32;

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
            const ValueId square = k.Apply(kMul, q, q);
            // The Taylor series of the sine.
            ValueId series = k.Float(1);
            for (int n = 14; n > 0; n -= 2) {
              const ValueId term = k.Apply(kMul, square, k.Float(-1.0 / (n * (n + 1))));
              series = k.Apply(kFma, series, term, k.Float(1));
            }
            const ValueId sine = k.Apply(kMul, q, series);
            k.Set(angle, k.Apply(kFma, p, k.Float(0.01), q));
            k.Set(speed, k.Apply(kFma, sine, k.Float(-0.01), p));
            k.Set(step, k.Apply(kAdd, k.Get(step), one));
          });
  k.Output(k.Get(angle));
  return k.Finish();
}

}  // namespace tracejit::cpu::samples
