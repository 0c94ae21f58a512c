// Buffers that another library has given back, and that the device may still be using for it.
//
// The problem: a consumer releases a tensor as soon as its last kernel is queued, on a stream that
// ours is not ordered with. Until that kernel has run, the buffer must not be freed or written.
//
// The method: the buffer keeps a holder until all the work that the context had by then is done.
// Waiting only for the stream that was passed to `__dlpack__` would not be enough: JAX names one
// stream and computes on another, a PyTorch tensor may move between streams, and the stream may
// have been destroyed since.
//
// Marking a context's work spoils a graph that any thread is capturing, and the driver cannot be
// asked whether one is. So it is done rarely, for many buffers at once.

#ifndef BACKENDS_CUDA_RELEASED_EXPORTS_H_
#define BACKENDS_CUDA_RELEASED_EXPORTS_H_

#include <cstddef>
#include <deque>
#include <memory>
#include <mutex>
#include <vector>

#include "backends/cuda/context.h"
#include "ir/base/buffer.h"
#include "ir/base/ref.h"

namespace tracejit::cuda {

// Any thread may use it.
class ReleasedExports {
 public:
  explicit ReleasedExports(Context& context) : context_(context) {}

  // It does not call the driver, since a deleter may run at any time, even under stream capture.
  void Add(const Ref<Buffer>& buffer) noexcept;
  // Drops those that are safe by now. It waits only if many are left.
  void Collect();
  // Waits for the context if there are any, and drops them. During a capture they stay.
  void Drain();

 private:
  // Buffers that are safe once an event has passed.
  struct Group;

  // Moves the newest buffers to a group, if they are many and the driver can mark a context's work.
  void CloseGroup();

  Context& context_;
  std::mutex mutex_;
  std::vector<Ref<Buffer>> newest_;
  std::deque<std::shared_ptr<Group>> groups_;
  size_t weight_ = 0;  // Of all buffers.
  size_t newest_weight_ = 0;
};

}  // namespace tracejit::cuda

#endif  // BACKENDS_CUDA_RELEASED_EXPORTS_H_
