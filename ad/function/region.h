// The symbolic loops that a thread is recording, and the outside arrays that they carry.
//
// An array that a loop writes is part of its state, even if the body reaches it through a closure.
// Since a read may come before the first write, every array that the body addresses gets a
// parameter. Those that stay the same cost nothing.

#ifndef AD_FUNCTION_REGION_H_
#define AD_FUNCTION_REGION_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ad/function/body.h"
#include "ad/tape/slot.h"
#include "ad/tape/tape.h"
#include "ad/tape/value.h"
#include "ir/base/ref.h"
#include "ir/registry/scope.h"

namespace tracejit::ad {

class Region {
 public:
  struct Carried {
    Ref<Slot> slot;
    Value before;   // What the slot held.
    Value initial;  // The same, as the code around the loop sees it.
    Value parameter;
    Value latest;
  };

  // The gradient that traversals from inside the loops owe to a node outside all of them.
  struct Debt {
    Edge node;
    Ref<Slot> sum;
  };

  explicit Region(BackendId backend);
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  ~Region() { Close(); }

  // The loop whose body the thread is in. Null outside, and while a body is being differentiated.
  static Region* Current();

  // The array in `slot` as the body sees it, and the way to give it a new version. Outside of loops
  // these simply get and set its value.
  static Value Read(Slot& slot);
  static void Write(Slot& slot, Value version);

  Region* outer() const { return outer_; }
  TapedBody& body() { return body_; }
  std::vector<Carried>& carried() { return carried_; }

  // A new parameter of the body, for state that starts as `initial`.
  Value AddState(const Value& initial, bool differentiable);

  // Gives a slot to scatter into: number `index` of those for `node`. `flags` are the traversal's.
  Ref<Slot> DebtTo(TapeNode& node, size_t index, uint32_t flags);
  // Only the outermost loop has any.
  const std::vector<Debt>& debts() const { return debts_; }
  uint32_t debt_flags() const { return debt_flags_; }

  // Returns the thread to where it was before.
  void Close();

 private:
  Region& Outermost();
  bool Owns(const Value& value) const;
  static Value ReadIn(Region* region, Slot& slot);

  Region* outer_;
  Region* previous_;
  uint32_t birth_;
  TapedBody body_;
  std::optional<ScopedContext> context_;
  std::vector<Carried> carried_;
  absl::flat_hash_map<const Slot*, size_t> positions_;
  std::vector<Debt> debts_;
  uint32_t debt_flags_ = 0;
};

// Remembers, for as long as it lives, which versions of arrays this thread makes from which. It
// shares that memory with those that are around it.
class WriteHistory {
 public:
  WriteHistory();

  // The number of writes that the thread has traced.
  static uint64_t Count();
  // Whether `now` was made from `before` by writes alone.
  static bool Leads(const Var& before, const Var& now);
  static void Note(const Var& version, const Var& previous);

 private:
  std::shared_ptr<absl::flat_hash_map<uint64_t, uint64_t>> previous_;
};

}  // namespace tracejit::ad

#endif  // AD_FUNCTION_REGION_H_
