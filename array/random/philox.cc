#include "array/random/philox.h"

#include <cstdint>
#include <vector>

#include "ad/tape/ops.h"
#include "array/random/variates.h"

namespace tracejit::array {
namespace {

using ad::Value;

struct Product {
  Value low;
  Value high;
};

// One widening multiplication gives both halves.
Product Multiply(const Value& word, uint32_t factor) {
  const Value product = ad::Cast(word, Type::kUInt64) * factor;
  return {ad::Cast(product, Type::kUInt32), ad::Cast(product >> 32, Type::kUInt32)};
}

std::vector<Value> Words(const PhiloxBlock& block, Type type) {
  if (SizeOf(type) < 8) return {block.begin(), block.end()};
  return {JoinWords(block[0], block[1]), JoinWords(block[2], block[3])};
}

}  // namespace

PhiloxBlock Philox(PhiloxKey key, PhiloxBlock counter, int rounds) {
  for (int round = 0; round < rounds; ++round) {
    const Product a = Multiply(counter[0], 0xD2511F53U);
    const Product b = Multiply(counter[2], 0xCD9E8D57U);
    counter = {b.high ^ counter[1] ^ key[0], b.low, a.high ^ counter[3] ^ key[1], a.low};
    key = {key[0] + 0x9E3779B9U, key[1] + 0xBB67AE85U};
  }
  return counter;
}

std::vector<Value> UniformsFromBlock(const PhiloxBlock& block, Type type) {
  std::vector<Value> variates = Words(block, type);
  if (IsFloat(type)) {
    for (Value& variate : variates) variate = UniformFromBits(variate, type);
  }
  return variates;
}

std::vector<Value> NormalsFromBlock(const PhiloxBlock& block, Type type) {
  const std::vector<Value> words = Words(block, type);
  if (words.size() == 2) {
    const auto [x, y] = NormalPairFromBits(words[0], words[1], type);
    return {x, y};
  }
  const auto [x, y] = NormalPairFromBits(words[2], words[0], type);
  const auto [z, w] = NormalPairFromBits(words[3], words[1], type);
  return {x, y, z, w};
}

}  // namespace tracejit::array
