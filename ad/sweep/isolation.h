// Keeps backward traversals away from the part of the tape that existed before.

#ifndef AD_SWEEP_ISOLATION_H_
#define AD_SWEEP_ISOLATION_H_

#include <cstdint>
#include <vector>

#include "absl/types/span.h"
#include "ad/tape/tape.h"
#include "ad/tape/value.h"
#include "ir/base/trace_state.h"
#include "ir/registry/var.h"

namespace tracejit::ad {

// While it lives, a backward traversal stops at older nodes and holds back what arrives there, and
// a forward one changes nothing in them. Isolations end in reverse order, on their own thread.
class Isolation {
 public:
  struct Arrival {
    Edge node;  // Its Var is empty.
    Value gradient;
  };

  Isolation();
  Isolation(const Isolation&) = delete;
  Isolation& operator=(const Isolation&) = delete;
  ~Isolation();

  // Ends the isolation, and propagates what was held back in one traversal. Without this call, it
  // is dropped.
  void Finish();
  // Ends the isolation, and hands over what was held back.
  std::vector<Arrival> Release();

  // The gradients held back so far, for an evaluated loop to evaluate.
  std::vector<Var> held() const;

  // Makes forward traversals begin at `nodes`, whose stored tangents are complete already. The
  // span must outlive the isolation.
  void BeginTangentsAt(absl::Span<const Edge> nodes) { complete_ = nodes; }

  // For traversals.
  bool HasCompleteTangent(const TapeNode& node) const;
  static Isolation* Current() { return trace_state.isolation; }
  bool Excludes(const TapeNode& node) const { return node.id() < first_id_; }
  void Hold(Arrival arrival, uint32_t flags);

 private:
  void End();

  Isolation* outer_;
  bool open_ = true;
  uint64_t first_id_;
  uint32_t flags_ = 0;
  std::vector<Arrival> arrivals_;
  absl::Span<const Edge> complete_;
};

}  // namespace tracejit::ad

#endif  // AD_SWEEP_ISOLATION_H_
