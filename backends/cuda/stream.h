// The order of a device's work.
//
// All of it goes to the context's legacy default stream. PyTorch uses that stream unless told
// otherwise, so memory that the two share is read and written in program order.
//
// Launches in a batch wait in a queue, to be submitted as a graph. Any other use of the stream, by
// any thread, submits the queue first. So the order is that of the calls, batch or not, and memory
// may be used again as soon as its last launch has been asked for.

#ifndef BACKENDS_CUDA_STREAM_H_
#define BACKENDS_CUDA_STREAM_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/functional/function_ref.h"
#include "backends/cuda/context.h"
#include "backends/cuda/driver.h"
#include "backends/cuda/graphs.h"

namespace tracejit::cuda {

class Stream;

// Marks the end of the work that had been launched when it was made, or of its queue. If the driver
// has no memory for an event, it waits for that work instead.
class Fence {
 public:
  explicit Fence(Stream& stream) : stream_(stream) {}
  ~Fence();
  Fence(const Fence&) = delete;
  Fence& operator=(const Fence&) = delete;

  bool IsPassed() const;
  void Wait() const;
  // Makes later work on `other` wait, and not the host.
  void HoldBack(CUstream other) const;

 private:
  friend class Stream;
  enum class State : uint8_t { kQueued, kRecorded, kPassed };

  // If this fails, the work has been waited for.
  CUresult Record() noexcept;
  // Submits the queue if the fence is still in it. Gives whether there may be work to wait for.
  bool Submit() const;

  Stream& stream_;
  CUevent event_ = nullptr;
  mutable std::atomic<State> state_ = State::kQueued;
};

// Any thread may use it, and need not make the context current.
class Stream {
 public:
  explicit Stream(Context& context) : context_(context) {}

  // Submits the queue, and gives the stream for work that follows it.
  CUstream Get();
  // The same for destructors: it leaves a failure to the batch that has it.
  CUstream GetQuietly() noexcept;
  // The stream itself, for work that may come before the queue.
  static CUstream Unordered() { return CU_STREAM_LEGACY; }

  // If the driver has no memory for the launch, it calls `make_room` and tries once more.
  void Launch(KernelLaunch launch, absl::FunctionRef<void()> make_room);
  std::shared_ptr<const Fence> Mark();

  // See Backend::BeginBatch. A batch belongs to its thread.
  static void BeginBatch();
  void EndBatch();
  static bool InBatch();

  // Must be called before `function` is unloaded.
  void Forget(CUfunction function) noexcept;
  void DropGraphs();

 private:
  friend class Fence;
  struct Batch;

  static Batch& ThreadBatch();
  // These need the lock.
  void Submit() noexcept;
  CUresult LaunchQueue() noexcept;
  static void ThrowIfBatchFailed();

  Context& context_;
  std::mutex mutex_;
  std::vector<KernelLaunch> queue_;
  Batch* owner_ = nullptr;        // Of the queue.
  std::shared_ptr<Fence> fence_;  // At its end, if anybody has asked for one.
  GraphCache graphs_;
  absl::flat_hash_set<CUfunction> launched_;
};

}  // namespace tracejit::cuda

#endif  // BACKENDS_CUDA_STREAM_H_
