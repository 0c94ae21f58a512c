// The launches of a call as plain data, which can run again on other buffers and widths.

#ifndef FREEZE_SCRIPT_H_
#define FREEZE_SCRIPT_H_

#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "backends/runtime/plan_cache.h"
#include "ir/base/buffer.h"
#include "ir/base/ref.h"
#include "ir/base/type.h"
#include "ir/function/program.h"
#include "ir/registry/var.h"

namespace tracejit::freeze {

// The place of a buffer in a Frame. Each is written once.
using Register = uint32_t;

// What one replay works on.
struct Frame {
  // The width that stands for one of the recording.
  uint32_t WidthFor(uint32_t recorded) const {
    for (const auto& [old, now] : widths) {
      if (old == recorded) return now;
    }
    return recorded;
  }

  std::vector<Ref<Buffer>> registers;
  absl::InlinedVector<std::pair<uint32_t, uint32_t>, 4> widths;  // Those that differ.
};

// One evaluation.
struct Segment {
  Program program;
  Bindings bindings;  // Without buffers.
  std::shared_ptr<const runtime::LoadedPlan> plan;
  uint32_t flags = 0;
  std::vector<Register> reads;            // For each of the bindings' buffers.
  std::vector<StepId> overwritten;        // The kData steps that it writes in place.
  std::vector<uint32_t> width_constants;  // The bindings' constants that are widths.
  Register first_write = 0;               // The plan's outputs go here and after.
  std::vector<Register> releases;         // Nothing needs these afterwards.
};

// An evaluated value, or none.
struct Source {
  enum class Kind : uint8_t { kNone, kRegister, kLiteral, kArgument, kWidth };

  Kind kind = Kind::kNone;
  BackendId backend = BackendId::kCpu;
  Type type = Type::kBool;
  uint32_t width = 1;
  Bits bits = 0;  // The register, the value or the width.
};

struct Script {
  std::vector<std::pair<Register, Ref<Buffer>>> constants;
  std::vector<Segment> segments;
  std::vector<Source> results;
  Register register_count = 0;
};

// The flags that only report on launches. A replay obeys the caller's.
uint32_t ReportingFlags();

// The registers that `script` needs its caller to fill: those it uses below `first_own`.
std::vector<Register> RegistersNeeded(const Script& script, Register first_own);
// Frees each register after its last use, unless it is a result or among `kept`.
void PlanReleases(Script& script, const std::vector<Register>& kept);

// Any number of threads may run one script. It writes to no buffer that has another holder.
void Run(const Script& script, Frame& frame);
// A result of a script that has run. Empty for kNone.
Var Resolve(const Source& source, const Frame& frame);

// The buffer of an evaluated `var`, or a new one for a constant. It does not count as a read.
Ref<Buffer> Materialize(const Var& var);
// A new kData with the type and width of `like`, which no recording takes for a constant.
Var DataLike(const Var& like, Ref<Buffer> buffer);
// A private copy, which keeps the fault of the original.
Ref<Buffer> Duplicate(BackendId backend, Type type, const Buffer& buffer);

}  // namespace tracejit::freeze

#endif  // FREEZE_SCRIPT_H_
