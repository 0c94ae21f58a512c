// All that a thread has open while it traces.
//
// Each member is set by a scoped object of the layer that it belongs to, which keeps what it points
// to alive and puts the earlier value back. Such objects end in reverse order, on their own thread.

#ifndef IR_BASE_TRACE_STATE_H_
#define IR_BASE_TRACE_STATE_H_

#include <cstdint>

namespace tracejit {

class Scope;
class TraceObserver;
class Var;

namespace ad {
class Isolation;
class RecordingScope;
class Region;
class TraversalObserver;
}  // namespace ad

namespace runtime {
class Observer;
class Profile;
}  // namespace runtime

namespace freeze {
class ScriptWriter;
}  // namespace freeze

// Dr.Jit's defaults, and Flag::kRangeChecks.
inline constexpr uint32_t kDefaultFlags = 0x3941f7e;

// The part that a launch plays in a frozen function.
enum class RecordingMode : uint8_t { kInactive, kRecorded, kReplayed };

struct TraceState {
  uint32_t flags = kDefaultFlags;  // See ir/base/flags.h.

  Scope* scope = nullptr;
  // The lanes that are running, which gathers and effects must obey. Null for all of them.
  const Var* mask = nullptr;
  // Cleared while derivatives are traced, which need the values of regions that have ended.
  bool strict = true;
  ad::Region* region = nullptr;  // The innermost loop, branch or function.

  ad::RecordingScope* recording = nullptr;
  ad::Isolation* isolation = nullptr;

  // For frozen functions, and others that must know what a piece of code depended on.
  TraceObserver* observer = nullptr;
  ad::TraversalObserver* traversal_observer = nullptr;
  runtime::Observer* run_observer = nullptr;
  freeze::ScriptWriter* script_writer = nullptr;
  RecordingMode recording_mode = RecordingMode::kInactive;

  runtime::Profile* profile = nullptr;  // While there is one, nodes note their origins.
  uint32_t origin = 0;  // Of new nodes that stand for earlier ones. With 0 the host is asked.

  bool plans_are_incidental = false;  // See backends/runtime/plan_cache.h.
};

inline thread_local constinit TraceState trace_state;

}  // namespace tracejit

#endif  // IR_BASE_TRACE_STATE_H_
