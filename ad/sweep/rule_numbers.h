// Tells which entries of a tape have rules that do the same.

#ifndef AD_SWEEP_RULE_NUMBERS_H_
#define AD_SWEEP_RULE_NUMBERS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "ad/tape/rule.h"
#include "ir/base/routine.h"

namespace tracejit::ad {

class RuleNumbers {
 public:
  // Equal only for rules that do the same. None for a rule that may hold anything.
  std::optional<uint32_t> Of(const Rule& rule) {
    const std::optional<uint64_t> variant = rule.whole_variant();
    if (!variant && rule.routine() == nullptr) return std::nullopt;
    const Key key = {rule.name(), variant.value_or(0),
                     rule.routine() != nullptr ? *rule.routine() : Routine()};
    return numbers_.try_emplace(key, numbers_.size()).first->second;
  }

 private:
  struct Key {
    bool operator==(const Key&) const = default;
    template <typename Hash>
    friend Hash AbslHashValue(Hash hash, const Key& key) {
      const Routine& routine = key.routine;
      return Hash::combine(std::move(hash), key.name, key.variant, routine.outer, routine.length,
                           routine.inner);
    }

    std::string name;
    uint64_t variant;
    Routine routine;
  };

  absl::flat_hash_map<Key, uint32_t> numbers_;
};

}  // namespace tracejit::ad

#endif  // AD_SWEEP_RULE_NUMBERS_H_
