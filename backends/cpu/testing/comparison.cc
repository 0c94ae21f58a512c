#include "backends/cpu/testing/comparison.h"

#include <cmath>
#include <limits>

#include "gtest/gtest.h"
#include "ir/base/scalar.h"

namespace tracejit::cpu {
namespace {

bool IsNan(Type type, Bits bits) { return IsFloat(type) && std::isnan(ToDouble(type, bits)); }

Bits AllOnes(Type type) { return type == Type::kBool ? 1 : ~Bits{0} >> (64 - 8 * SizeOf(type)); }

}  // namespace

std::vector<Bits> EdgeValues(Type type) {
  if (type == Type::kBool) return {0, 1};
  std::vector<Bits> values;
  if (IsInteger(type)) {
    for (const int64_t value :
         {0, 1, 2, 3, 7, 8, 15, 16, 31, 32, 33, 63, 64, 100, -1, -2, -7, 16777217}) {
      values.push_back(value & AllOnes(type));
    }
    const Bits middle = AllOnes(type) / 2;
    values.insert(values.end(), {middle - 1, middle, middle + 1, middle + 2, middle / 3,
                                 (middle + 2 + (middle >> 24) + 1) & AllOnes(type)});
    return values;
  }
  for (const double value :
       {0.0, 0.5, 1.0, 1.5, 2.5, 0.1, 127.5, 255.5, 32768.0, 65519.0, 65520.0, 0x1p31, 0x1p32,
        0x1p63, 0x1p64, 0x1.8p-24, 1e-40, std::numeric_limits<double>::infinity()}) {
    values.insert(values.end(), {FromDouble(type, value), FromDouble(type, -value)});
  }
  for (const double value :
       {0.5, 0x1p31, 0x1p32, 0x1p63, 0x1p64, std::numeric_limits<double>::infinity()}) {
    values.push_back(FromDouble(type, value) - 1);
  }
  values.insert(values.end(), {1, FromDouble(type, std::nan(""))});
  return values;
}

std::vector<Bits> RandomValues(Type type, size_t count, std::mt19937_64& random) {
  const std::vector<Bits> edges = EdgeValues(type);
  std::vector<Bits> values(count);
  for (Bits& value : values) {
    if (random() % 8 == 0) {
      value = edges[random() % edges.size()];
    } else if (IsFloat(type)) {
      value = FromDouble(type, static_cast<double>(random() % 20001) / 1000 - 10);
    } else {
      value = random() & AllOnes(type);
      value >>= type == Type::kBool ? 0 : random() % (8 * SizeOf(type));
    }
  }
  return values;
}

std::vector<Bits> UnitFloats(size_t count) {
  std::mt19937 random(7);
  std::vector<Bits> values(count);
  for (Bits& value : values)
    value = FromDouble(Type::kFloat32, static_cast<double>(random() >> 8) * 0x1p-24);
  return values;
}

LaunchData IndexedLanes(uint32_t width, std::mt19937_64& random) {
  LaunchData data = {width, {std::vector<Bits>(width), std::vector<Bits>(width)}};
  for (uint32_t lane = 0; lane < width; ++lane) {
    const uint32_t run = lane / 32;
    const bool active = run % 4 < 2 || (run % 4 == 2 && random() % 2 == 0);
    const Bits index = run % 3 == 0 ? lane : run % 3 == 1 ? run : random();
    data.buffers[0][lane] = active ? index % kTableSize : ~uint32_t{0} - random() % 9;
    data.buffers[1][lane] = active ? 1 : 0;
  }
  return data;
}

void ExpectSame(const Kernel& kernel, const LaunchData& actual, const LaunchData& expected) {
  EXPECT_EQ(actual.faults, expected.faults);
  for (size_t slot = 0; slot < kernel.buffers.size(); ++slot) {
    const Type type = kernel.buffers[slot].type;
    for (size_t i = 0; i < expected.buffers[slot].size(); ++i) {
      const Bits got = actual.buffers[slot].at(i);
      const Bits wanted = expected.buffers[slot][i];
      if (got == wanted || (IsNan(type, got) && IsNan(type, wanted))) continue;
      FAIL() << "Of " << expected.width << " lanes, b" << slot << "[" << i << "] is 0x" << std::hex
             << got << ", not 0x" << wanted << "\n"
             << ToString(kernel).substr(0, 4000);
    }
  }
}

}  // namespace tracejit::cpu
