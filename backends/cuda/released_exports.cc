#include "backends/cuda/released_exports.h"

#include <algorithm>
#include <new>
#include <utility>

#include "absl/cleanup/cleanup.h"

namespace tracejit::cuda {
namespace {

// The host waits rather than hold more than a GiB, or 1,024 buffers.
constexpr size_t kMostWeight = size_t{1} << 30;
constexpr size_t kLeastWeight = size_t{1} << 20;
constexpr size_t kGroupWeight = kMostWeight / 4;

// Gives false if the call met another library's capture, and so has to be made again later.
bool Succeeded(CUresult result, const char* call) {
  if (result == CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED) return false;
  Check(result, call);
  return true;
}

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
    newest_weight_ += WeightOf(*buffer);
  } catch (const std::bad_alloc&) {
    context_.Dispose("cuCtxSynchronize", [] { return GetDriver().cuCtxSynchronize(); });
  }
}

void ReleasedExports::CloseGroup() {
  const Driver& driver = GetDriver();
  if (newest_weight_ < kGroupWeight || !driver.has_context_events) return;
  auto group = std::make_shared<Group>(context_);
  if (context_.TakeEvent(group->event) != CUDA_SUCCESS) return;
  // After a capture has been in the way, the next try waits for as many more.
  newest_weight_ = 0;
  if (!Succeeded(driver.cuCtxRecordEvent(context_.handle(), group->event), "cuCtxRecordEvent")) {
    return;
  }
  groups_.push_back(group);
  group->buffers.swap(newest_);
}

void ReleasedExports::Collect() {
  std::unique_lock lock(mutex_);
  if (groups_.empty() && newest_weight_ < kGroupWeight) return;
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
    if (!Succeeded(result, must_wait ? "cuEventSynchronize" : "cuEventQuery")) return;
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
    newest_weight_ = 0;
    newest.swap(newest_);
    groups.swap(groups_);
  }
  absl::Cleanup keep = [&] {
    for (const std::shared_ptr<Group>& group : groups) {
      for (const Ref<Buffer>& buffer : group->buffers) Add(buffer);
    }
    for (const Ref<Buffer>& buffer : newest) Add(buffer);
  };
  const ContextScope scope(context_);
  if (Succeeded(GetDriver().cuCtxSynchronize(), "cuCtxSynchronize")) std::move(keep).Cancel();
}

}  // namespace tracejit::cuda
