#include "capi/releases.h"

#include <algorithm>
#include <utility>

#include "ir/base/error.h"

namespace tracejit::capi {
namespace {

thread_local constinit ReleaseWatch* innermost = nullptr;

}  // namespace

ReleaseWatch::ReleaseWatch(absl::Span<const array::ArrayRef> lent)
    : outer_(std::exchange(innermost, this)), region_(ad::Region::Current()), lent_(lent) {}

ReleaseWatch::ReleaseWatch() : outer_(std::exchange(innermost, this)) {}

ReleaseWatch::~ReleaseWatch() { innermost = outer_; }

void ReleaseWatch::Check(absl::string_view call) const {
  if (region_ == nullptr || !has_lost_array_) return;
  Fail(ErrorKind::kRuntime, call,
       ": a function destroyed an array that it captures, as assigning to a std::vector or growing "
       "one does, and that cannot be limited to the running lanes. Assign to the elements, "
       "reserve() beforehand, or pass the vector as state or as an argument.");
}

void ReleaseWatch::Note(const array::Array& array) {
  ReleaseWatch* watch = innermost;
  if (watch == nullptr || watch->region_ == nullptr || !watch->region_->IsOlder(array)) return;
  watch->has_lost_array_ |= std::ranges::none_of(
      watch->lent_, [&](const array::ArrayRef& lent) { return lent.get() == &array; });
}

void ReleaseWatch::Excuse() {
  if (innermost != nullptr) innermost->region_ = nullptr;
}

}  // namespace tracejit::capi
