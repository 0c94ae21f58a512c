// Which values a thread records on the tape.

#ifndef AD_TAPE_RECORDING_H_
#define AD_TAPE_RECORDING_H_

#include <cstdint>

#include "absl/container/flat_hash_set.h"
#include "absl/types/span.h"
#include "ad/tape/value.h"
#include "ir/base/trace_state.h"

namespace tracejit::ad {

// Suspends or resumes recording for its lifetime: for `values` and what is then computed from
// them, or for everything if `values` is empty. Scopes end in reverse order, on their own thread.
class RecordingScope {
 public:
  enum class Kind : uint8_t { kSuspend, kResume };

  explicit RecordingScope(Kind kind, absl::Span<const Value> values = {});
  RecordingScope(const RecordingScope&) = delete;
  RecordingScope& operator=(const RecordingScope&) = delete;
  ~RecordingScope();

  // Whether this thread records operations on `node`.
  static bool Records(const TapeNode* node) {
    return node != nullptr &&
           (trace_state.recording == nullptr || trace_state.recording->Allows(node));
  }
  // Tells the current scope of a node that was just made.
  static void Admit(const TapeNode* node);
  // Whether some values are recorded and others are not.
  static bool IsSelective() {
    return trace_state.recording != nullptr && !trace_state.recording->exceptions_.empty();
  }
  static bool AllSuspended() {
    return trace_state.recording != nullptr && !trace_state.recording->by_default_ &&
           trace_state.recording->exceptions_.empty();
  }

 private:
  bool Allows(const TapeNode* node) const;

  RecordingScope* outer_;
  bool by_default_ = true;
  absl::flat_hash_set<uint64_t> exceptions_;
};

}  // namespace tracejit::ad

#endif  // AD_TAPE_RECORDING_H_
