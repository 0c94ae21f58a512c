#include "array/core/serialize.h"

#include <gtest/gtest.h>

#include <random>
#include <string>

#include "array/core/convert.h"
#include "array/core/create.h"
#include "array/core/text.h"
#include "ir/base/error.h"

namespace tracejit::array {
namespace {

const ArrayType& Listed(absl::string_view name) {
  return *ArrayType::Find(BackendId::kCpu, false, name);
}

ArrayRef Sample(absl::string_view name) {
  return Convert(*Arange(Listed("Int"), 0, 3, 1), Listed(name));
}

TEST(SerializeTest, ContentsSurvive) {
  const auto round_trip = [](absl::string_view name) {
    return ToString(*Deserialize(Listed(name), Serialize(*Sample(name))));
  };
  EXPECT_EQ(round_trip("Bool"), "[False, True, True]");
  EXPECT_EQ(round_trip("TensorXf16"), "[0, 1, 2]");
  EXPECT_EQ(round_trip("Complex2f"), "[0,\n 1,\n 2]");
}

TEST(SerializeTest, DamagedStateGivesAnArrayOfTheTypeOrAValueError) {
  std::mt19937 random(1);
  for (const char* name : {"Bool", "ArrayXu8", "Matrix2f", "TensorXi64"}) {
    const std::string state = Serialize(*Sample(name));
    for (int trial = 0; trial < 5000; ++trial) {
      std::string damaged = state;
      for (int i = 0; i <= trial % 3; ++i) {
        damaged[random() % damaged.size()] = static_cast<char>(random());
      }
      try {
        EXPECT_EQ(&Deserialize(Listed(name), damaged)->type(), &Listed(name));
      } catch (const Error& error) {
        EXPECT_EQ(error.kind(), ErrorKind::kValue) << error.what();
      }
    }
  }
}

}  // namespace
}  // namespace tracejit::array
