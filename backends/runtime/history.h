// A record of the launches that ran with Flag::kKernelHistory, on any thread.

#ifndef BACKENDS_RUNTIME_HISTORY_H_
#define BACKENDS_RUNTIME_HISTORY_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backends/backend.h"
#include "ir/base/routine.h"
#include "ir/base/trace_state.h"
#include "ir/base/type.h"

namespace tracejit::runtime {

struct HistoryEntry {
  enum class Kind : uint8_t { kKernel, kRoutine, kFill, kCopy };

  Kind kind = Kind::kKernel;
  BackendId backend = BackendId::kCpu;
  RecordingMode mode = trace_state.recording_mode;
  uint32_t width = 0;
  uint32_t input_count = 0;
  uint32_t output_count = 0;
  double execution_ms = 0;

  Routine::Kind routine = Routine::Kind::kReduce;  // For kRoutine.

  // For kKernel.
  std::shared_ptr<Executable> executable;
  std::string hash;
  uint32_t operation_count = 0;
  bool cache_hit = false;  // The kernel had been launched before.
  LaunchReport report;
};

void AppendToHistory(HistoryEntry entry);
// Returns the record and empties it.
std::vector<HistoryEntry> TakeHistory();

}  // namespace tracejit::runtime

#endif  // BACKENDS_RUNTIME_HISTORY_H_
