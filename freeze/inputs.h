// The arrays that a call can reach, evaluated and described by a key.

#ifndef FREEZE_INPUTS_H_
#define FREEZE_INPUTS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"
#include "ad/tape/value.h"
#include "array/core/array.h"
#include "ir/base/buffer.h"
#include "ir/base/ref.h"
#include "ir/registry/var.h"

namespace tracejit::freeze {

inline constexpr uint32_t kAbsent = ~uint32_t{0};

// Whether this thread is where calls can be recorded or replayed: outside of recordings, loops and
// branches, with freezing switched on and no traversal half prepared.
bool CanFreezeHere();

// Calls with equal keys differ only in the contents of their buffers, and in `widths`.
struct Inputs {
  // A value that is stored in a leaf, or as a gradient.
  struct Item {
    Var var;
    Ref<Buffer> buffer;           // Null if it is a literal, which is then in the key.
    uint32_t variable = kAbsent;  // The one whose place on the tape a leaf has.
  };
  // A tape node.
  struct Variable {
    ad::Value value;
    uint32_t gradient = kAbsent;  // An item.
    bool has_history = false;
  };

  // The items that `opaque` numbers in rising order, or all with `all_opaque`, get a buffer even if
  // they are literals. No array changes.
  Inputs(absl::Span<array::Array* const> roots, absl::Span<const uint32_t> opaque, bool all_opaque);

  // If false, nothing else is valid: a value is symbolic or a local array, or a stored gradient is
  // itself differentiable.
  bool is_plain = true;
  std::string key;
  std::vector<array::ArrayRef> arrays;  // The roots and all their parts, each once.
  absl::flat_hash_map<const array::Array*, uint32_t> array_numbers;
  std::vector<array::Array*> leaves;
  std::vector<Item> items;  // One for each leaf, and then the gradients.
  std::vector<Variable> variables;
  std::vector<uint32_t> widths;  // The distinct ones above 1.
};

// Whether derivatives flow on from `node` to older nodes.
bool HasHistory(const ad::TapeNode& node);

}  // namespace tracejit::freeze

#endif  // FREEZE_INPUTS_H_
