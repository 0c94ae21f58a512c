#include "array/random/pcg32.h"

#include <gtest/gtest.h>

#include <cstdint>

#include "ir/trace/builder.h"

namespace tracejit::array {
namespace {

// Literals fold, so these tests launch nothing.
ad::Value Word(uint64_t bits, Type type = Type::kUInt64) {
  return trace::Literal(BackendId::kScalar, type, bits);
}

// The expected words are those of the reference implementation's demo.
Pcg32 Demo() { return Pcg32::Seeded(Word(42), Word(54)); }

TEST(Pcg32Test, GivesTheReferenceSequenceInBothDirections) {
  Pcg32 generator = Demo();
  EXPECT_TRUE(generator.Uniform(Type::kUInt32).var().Is(0xa15c02b7));
  EXPECT_TRUE(generator.Uniform(Type::kUInt32).var().Is(0x7b47f409));
  EXPECT_TRUE(generator.Uniform(Type::kUInt64, {}, Pcg32::Direction::kBackward)
                  .var()
                  .Is(0x7b47f409a15c02b7));
}

TEST(Pcg32Test, JumpsAndMeasuresTheJump) {
  Pcg32 generator = Demo();
  generator.Advance(Word(5, Type::kInt64));
  EXPECT_TRUE(generator.StepsFrom(Demo().state()).var().Is(5));
  EXPECT_TRUE(generator.Uniform(Type::kUInt32).var().Is(0xcbed606e));
}

}  // namespace
}  // namespace tracejit::array
