#include "backends/cuda/released_exports.h"

#include <algorithm>
#include <new>
#include <utility>

namespace tracejit::cuda {
namespace {

// The host waits rather than hold more than a GiB, or 1,024 buffers.
constexpr size_t kMostWeight = size_t{1} << 30;
constexpr size_t kLeastWeight = size_t{1} << 20;

size_t WeightOf(const Buffer& buffer) { return std::max(buffer.size(), kLeastWeight); }

size_t WeightOf(const std::vector<Ref<Buffer>>& buffers) {
  size_t weight = 0;
  for (const Ref<Buffer>& buffer : buffers) weight += WeightOf(*buffer);
  return weight;
}

}  // namespace

// A buffer's owner may call back into the library, so a group is never dropped under the lock.
struct ReleasedExports::Group {
  explicit Group(Context& context) : context(context) {}
  ~Group() {
    if (event != nullptr) context.ReturnEvent(event);
  }
  Group(const Group&) = delete;
  Group& operator=(const Group&) = delete;

  Context& context;
  CUevent event = nullptr;
  std::vector<Ref<Buffer>> buffers;
};

void ReleasedExports::Add(const Ref<Buffer>& buffer) noexcept {
  try {
    const std::lock_guard lock(mutex_);
    newest_.push_back(buffer);
    weight_ += WeightOf(*buffer);
  } catch (const std::bad_alloc&) {
    context_.Dispose("cuCtxSynchronize", [] { return GetDriver().cuCtxSynchronize(); });
  }
}

void ReleasedExports::CloseGroup() {
  const Driver& driver = GetDriver();
  if (newest_.empty() || !driver.has_context_events) return;
  auto group = std::make_shared<Group>(context_);
  if (context_.TakeEvent(group->event) != CUDA_SUCCESS) return;
  TRACEJIT_CUDA_CALL(cuCtxRecordEvent, context_.handle(), group->event);
  groups_.push_back(group);
  group->buffers.swap(newest_);
}

void ReleasedExports::Collect() {
  std::unique_lock lock(mutex_);
  if (weight_ == 0) return;
  const ContextScope scope(context_);
  CloseGroup();
  while (!groups_.empty()) {
    std::shared_ptr<Group> oldest = groups_.front();
    // The newest group holds work that was queued just now, so waiting for it would idle the
    // device.
    const bool must_wait = weight_ > kMostWeight && groups_.size() > 1;
    lock.unlock();
    const CUresult result = must_wait ? GetDriver().cuEventSynchronize(oldest->event)
                                      : GetDriver().cuEventQuery(oldest->event);
    if (result == CUDA_ERROR_NOT_READY) return;
    Check(result, must_wait ? "cuEventSynchronize" : "cuEventQuery");
    lock.lock();
    if (!groups_.empty() && groups_.front() == oldest) {
      weight_ -= WeightOf(oldest->buffers);
      groups_.pop_front();
    }
    lock.unlock();
    oldest = nullptr;
    lock.lock();
  }
  const bool is_full = weight_ > kMostWeight;
  lock.unlock();
  if (is_full) Drain();
}

void ReleasedExports::Drain() {
  std::vector<Ref<Buffer>> newest;
  std::deque<std::shared_ptr<Group>> groups;
  {
    const std::lock_guard lock(mutex_);
    if (std::exchange(weight_, 0) == 0) return;
    newest.swap(newest_);
    groups.swap(groups_);
  }
  try {
    const ContextScope scope(context_);
    TRACEJIT_CUDA_CALL(cuCtxSynchronize);
  } catch (...) {
    for (const std::shared_ptr<Group>& group : groups) {
      for (const Ref<Buffer>& buffer : group->buffers) Add(buffer);
    }
    for (const Ref<Buffer>& buffer : newest) Add(buffer);
    throw;
  }
}

}  // namespace tracejit::cuda
