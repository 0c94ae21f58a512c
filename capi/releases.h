// Notices that a function of a loop or a branch destroys an array from outside.
//
// Assigning to a std::vector of arrays does so. It puts new variables in place of the old ones,
// which no region sees, so the change would reach all lanes.

#ifndef CAPI_RELEASES_H_
#define CAPI_RELEASES_H_

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "ad/function/region.h"
#include "array/core/array.h"

namespace tracejit::capi {

// While it lives, the thread's innermost one sees the arrays that the program releases.
class ReleaseWatch {
 public:
  // Nothing is wrong with releasing `lent`, which must outlive it.
  explicit ReleaseWatch(absl::Span<const array::ArrayRef> lent);
  // It accepts all.
  ReleaseWatch();
  ReleaseWatch(const ReleaseWatch&) = delete;
  ReleaseWatch& operator=(const ReleaseWatch&) = delete;
  ~ReleaseWatch();

  // Throws if an array that is older than the region at its start has been released.
  void Check(absl::string_view call) const;

  static void Note(const array::Array& array);
  // Makes the innermost one accept all: Python lends its arrays, and frees objects at any time.
  static void Excuse();

 private:
  ReleaseWatch* outer_;
  const ad::Region* region_ = nullptr;
  absl::Span<const array::ArrayRef> lent_;
  bool has_lost_array_ = false;
};

}  // namespace tracejit::capi

#endif  // CAPI_RELEASES_H_
