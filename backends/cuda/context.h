// A device's primary context, which other libraries share, and the events of it.

#ifndef BACKENDS_CUDA_CONTEXT_H_
#define BACKENDS_CUDA_CONTEXT_H_

#include <mutex>
#include <vector>

#include "backends/cuda/driver.h"

namespace tracejit::cuda {

// Any thread may use it. It is never destroyed, since the driver may be gone by then.
class Context {
 public:
  explicit Context(CUdevice device);

  CUcontext handle() const { return handle_; }

  // For destructors: runs `release` in the context, and leaves a failure for ThrowPostponed().
  template <typename Release>
  void Dispose(const char* call, Release release) noexcept {
    Context* outer = nullptr;
    CUresult result = Enter(outer);
    if (result == CUDA_SUCCESS) {
      result = release();
      Leave(outer);
    }
    Postpone(result, call);
  }
  void ThrowPostponed();

  // Events without timing are kept for reuse. The context must be current to take one.
  CUresult TakeEvent(CUevent& event);
  void ReturnEvent(CUevent event) noexcept;

 private:
  friend class ContextScope;

  // `outer` is the one that this thread had entered before.
  CUresult Enter(Context*& outer) noexcept;
  void Leave(Context* outer) noexcept;
  void Postpone(CUresult result, const char* call) noexcept;

  CUcontext handle_ = nullptr;
  std::mutex mutex_;
  std::vector<CUevent> idle_events_;
  size_t event_count_ = 0;
  CUresult failure_ = CUDA_SUCCESS;
  const char* failed_call_ = nullptr;
};

// Makes a context current on this thread, and later restores the one that was. A scope inside
// another calls the driver for neither.
class ContextScope {
 public:
  explicit ContextScope(Context& context);
  ~ContextScope() { context_.Leave(outer_); }
  ContextScope(const ContextScope&) = delete;
  ContextScope& operator=(const ContextScope&) = delete;

 private:
  Context& context_;
  Context* outer_ = nullptr;
};

}  // namespace tracejit::cuda

#endif  // BACKENDS_CUDA_CONTEXT_H_
