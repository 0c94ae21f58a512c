// Whether a kernel's large outputs should bypass the cache.
//
// Streaming stores save reading each line before it is written. But a core can have only a few of
// them in flight, and the prefetcher does not help them, so which kind is faster depends on the
// processor and on the number of threads. Now and then, launches therefore try both in turn.

#ifndef BACKENDS_CPU_STREAMING_CHOICE_H_
#define BACKENDS_CPU_STREAMING_CHOICE_H_

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "absl/functional/function_ref.h"

namespace tracejit::cpu {

// For one kernel. Launches that use it at the same time may spoil a trial, which affects speed
// only.
class StreamingChoice {
 public:
  // Calls `launch(streaming)`, which stores that many bytes, and times it if they are many.
  void Run(size_t bytes, absl::FunctionRef<void(bool)> launch);

  // The two halves of Run(), for a large launch.
  bool Next() const;
  void Record(bool streaming, double byte_ns);

 private:
  std::atomic<uint32_t> launches_ = 0;
  // The least time in the last trial, without streaming and with it.
  std::array<std::atomic<double>, 2> byte_ns_ = {};
};

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_STREAMING_CHOICE_H_
