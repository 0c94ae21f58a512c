#include "backends/cuda/context.h"

#include <new>
#include <utility>

namespace tracejit::cuda {
namespace {

thread_local constinit Context* entered = nullptr;

}  // namespace

Context::Context(CUdevice device) {
  TRACEJIT_CUDA_CALL(cuDevicePrimaryCtxRetain, &handle_, device);
}

CUresult Context::Enter(Context*& outer) noexcept {
  outer = entered;
  if (outer == this) return CUDA_SUCCESS;
  const CUresult result = GetDriver().cuCtxPushCurrent(handle_);
  if (result == CUDA_SUCCESS) entered = this;
  return result;
}

void Context::Leave(Context* outer) noexcept {
  if (outer == this) return;
  entered = outer;
  CUcontext popped = nullptr;
  Postpone(GetDriver().cuCtxPopCurrent(&popped), "cuCtxPopCurrent");
}

void Context::Postpone(CUresult result, const char* call) noexcept {
  if (result == CUDA_SUCCESS) return;
  const std::lock_guard lock(mutex_);
  failure_ = result;
  failed_call_ = call;
}

void Context::ThrowPostponed() {
  const std::lock_guard lock(mutex_);
  Check(std::exchange(failure_, CUDA_SUCCESS), failed_call_);
}

CUresult Context::TakeEvent(CUevent& event) try {
  const std::lock_guard lock(mutex_);
  if (!idle_events_.empty()) {
    event = idle_events_.back();
    idle_events_.pop_back();
    return CUDA_SUCCESS;
  }
  // With room for every event, returning one cannot fail.
  if (idle_events_.capacity() == event_count_) idle_events_.reserve(2 * event_count_ + 1);
  CUevent created = nullptr;
  const CUresult result = GetDriver().cuEventCreate(&created, CU_EVENT_DISABLE_TIMING);
  if (result != CUDA_SUCCESS) return result;
  ++event_count_;
  event = created;
  return CUDA_SUCCESS;
} catch (const std::bad_alloc&) {
  return CUDA_ERROR_OUT_OF_MEMORY;
}

void Context::ReturnEvent(CUevent event) noexcept {
  const std::lock_guard lock(mutex_);
  idle_events_.push_back(event);
}

ContextScope::ContextScope(Context& context) : context_(context) {
  Check(context.Enter(outer_), "cuCtxPushCurrent");
}

}  // namespace tracejit::cuda
