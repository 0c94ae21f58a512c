#include "backends/cuda/stream.h"

#include <new>
#include <utility>

namespace tracejit::cuda {
namespace {

// The device has nothing to do while the first queue fills.
constexpr size_t kLongestQueue = 1024;

}  // namespace

struct Stream::Batch {
  int depth = 0;
  CUresult failure = CUDA_SUCCESS;  // Whoever submits its queue sets this, under the lock.
};

Fence::~Fence() {
  if (event_ != nullptr) stream_.context_.ReturnEvent(event_);
}

CUresult Fence::Record() noexcept {
  const Driver& driver = GetDriver();
  CUresult result = stream_.context_.TakeEvent(event_);
  if (result == CUDA_SUCCESS) result = driver.cuEventRecord(event_, Stream::Unordered());
  if (result == CUDA_SUCCESS) {
    state_ = State::kRecorded;
    return result;
  }
  const CUresult waited = driver.cuStreamSynchronize(Stream::Unordered());
  state_ = State::kPassed;
  return result == CUDA_ERROR_OUT_OF_MEMORY ? waited : result;
}

bool Fence::Submit() const {
  if (state_ == State::kQueued) stream_.Get();
  return state_ == State::kRecorded;
}

bool Fence::IsPassed() const {
  if (const State state = state_; state != State::kRecorded) return state == State::kPassed;
  const ContextScope scope(stream_.context_);
  const CUresult result = GetDriver().cuEventQuery(event_);
  if (result == CUDA_ERROR_NOT_READY) return false;
  Check(result, "cuEventQuery");
  state_ = State::kPassed;
  return true;
}

void Fence::Wait() const {
  if (!Submit()) return;
  const ContextScope scope(stream_.context_);
  TRACEJIT_CUDA_CALL(cuEventSynchronize, event_);
  state_ = State::kPassed;
}

void Fence::HoldBack(CUstream other) const {
  if (!Submit()) return;
  const ContextScope scope(stream_.context_);
  TRACEJIT_CUDA_CALL(cuStreamWaitEvent, other, event_, CU_EVENT_WAIT_DEFAULT);
}

Stream::Batch& Stream::ThreadBatch() {
  static thread_local constinit Batch batch;
  return batch;
}

void Stream::BeginBatch() { ++ThreadBatch().depth; }

bool Stream::InBatch() { return ThreadBatch().depth != 0; }

void Stream::EndBatch() {
  Batch& batch = ThreadBatch();
  if (--batch.depth != 0) return;
  const std::lock_guard lock(mutex_);
  if (owner_ == &batch) Submit();
  Check(std::exchange(batch.failure, CUDA_SUCCESS), "cuLaunchKernel");
}

// Later launches of the batch would read memory that nothing has written.
void Stream::ThrowIfBatchFailed() { Check(ThreadBatch().failure, "cuLaunchKernel"); }

CUresult Stream::LaunchQueue() noexcept try {
  if (graphs_.Launch(queue_, Unordered())) return CUDA_SUCCESS;
  for (const KernelLaunch& launch : queue_) {
    if (const CUresult result = LaunchAlone(launch, Unordered())) return result;
  }
  return CUDA_SUCCESS;
} catch (const std::bad_alloc&) {
  return CUDA_ERROR_OUT_OF_MEMORY;
}

void Stream::Submit() noexcept {
  if (owner_ == nullptr) return;
  CUresult result = CUDA_ERROR_INVALID_CONTEXT;
  context_.Dispose("cuCtxPushCurrent", [&] {
    result = LaunchQueue();
    const CUresult recorded = fence_ != nullptr ? fence_->Record() : CUDA_SUCCESS;
    if (result == CUDA_SUCCESS) result = recorded;
    return CUDA_SUCCESS;
  });
  if (fence_ != nullptr && fence_->state_ == Fence::State::kQueued) {
    fence_->state_ = Fence::State::kPassed;
  }
  if (result != CUDA_SUCCESS) owner_->failure = result;
  queue_.clear();
  owner_ = nullptr;
  fence_ = nullptr;
}

CUstream Stream::Get() {
  const std::lock_guard lock(mutex_);
  Submit();
  ThrowIfBatchFailed();
  return Unordered();
}

CUstream Stream::GetQuietly() noexcept {
  const std::lock_guard lock(mutex_);
  Submit();
  return Unordered();
}

void Stream::Launch(KernelLaunch launch, absl::FunctionRef<void()> make_room) {
  Batch& batch = ThreadBatch();
  std::unique_lock lock(mutex_);
  // A function's first launch may have to grow the context's local memory, and no room can be made
  // for that while a queue is submitted.
  const bool is_new = !launched_.contains(launch.function);
  const bool may_queue = batch.depth != 0 && !is_new;
  if (!may_queue || owner_ != &batch || queue_.size() == kLongestQueue) Submit();
  ThrowIfBatchFailed();
  if (may_queue) {
    queue_.push_back(std::move(launch));
    owner_ = &batch;
    return;
  }
  if (is_new) launched_.reserve(launched_.size() + 1);
  lock.unlock();

  const ContextScope scope(context_);
  CUresult result = LaunchAlone(launch, Unordered());
  if (result == CUDA_ERROR_OUT_OF_MEMORY) {
    make_room();
    result = LaunchAlone(launch, Unordered());
  }
  Check(result, "cuLaunchKernel");
  if (!is_new) return;
  lock.lock();
  launched_.insert(launch.function);
}

std::shared_ptr<const Fence> Stream::Mark() {
  std::unique_lock lock(mutex_);
  if (owner_ == &ThreadBatch()) {
    if (fence_ == nullptr) fence_ = std::make_shared<Fence>(*this);
    return fence_;
  }
  Submit();
  lock.unlock();
  const ContextScope scope(context_);
  auto fence = std::make_shared<Fence>(*this);
  Check(fence->Record(), "cuEventRecord");
  return fence;
}

void Stream::Forget(CUfunction function) noexcept {
  const std::lock_guard lock(mutex_);
  launched_.erase(function);
  context_.Dispose("cuGraphDestroy", [&] {
    graphs_.Forget(function);
    return CUDA_SUCCESS;
  });
}

void Stream::DropGraphs() {
  const ContextScope scope(context_);
  const std::lock_guard lock(mutex_);
  graphs_.Clear();
}

}  // namespace tracejit::cuda
