// Decides whether an evaluated loop may drop its finished lanes.
//
// That is right only if all that an iteration does with one element for each lane is computed lane
// by lane from the state, since nothing else is compressed along with it. So the state enters an
// iteration through copies that nothing folds, and the graph that the iteration traces is searched
// for a value of full width that comes from anywhere else.

#ifndef ARRAY_CONTROL_COMPRESSION_H_
#define ARRAY_CONTROL_COMPRESSION_H_

#include <cstdint>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/types/span.h"
#include "ir/registry/var.h"

namespace tracejit::array {

class CompressionCheck {
 public:
  // Watches the nodes that are made from now on. `lanes` is the loop's full width.
  explicit CompressionCheck(uint32_t lanes);

  // A copy of `state` for the iteration to use.
  Var Enter(const Var& state);
  // For ad::Region::WatchReads.
  std::vector<Var>* reads() { return &reads_; }

  // `results` are what the iteration gives for each lane, and `effects` the other arrays it made.
  bool Passes(absl::Span<const Var> results, std::vector<Var> effects) const;

 private:
  // Whether `var` would shrink with the state, and whether it would not although it should.
  bool FollowsState(const Var& var) const;
  bool StaysWide(const Var& var) const;

  uint32_t lanes_;
  uint64_t first_id_;
  absl::flat_hash_set<uint64_t> state_;
  std::vector<Var> reads_;
};

}  // namespace tracejit::array

#endif  // ARRAY_CONTROL_COMPRESSION_H_
