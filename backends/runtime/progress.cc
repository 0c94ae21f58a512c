#include "backends/runtime/progress.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "backends/runtime/host.h"

namespace tracejit::runtime {
namespace {

constexpr std::chrono::milliseconds kPause(100);
constexpr size_t kColumns = 30;

}  // namespace

Progress::Progress(std::string_view label, uint32_t total) : label_(label), total_(total) {
  if (label_.empty()) return;
  start_ = Clock::now();
  Show("");
}

void Progress::Count() {
  ++done_;
  if (Clock::now() - shown_ >= kPause) Show("");
}

void Progress::Finish() {
  if (!label_.empty()) Show("\n");
}

void Progress::Show(std::string_view end) {
  shown_ = Clock::now();
  std::string amount = absl::StrCat(done_, " iterations");
  if (total_ != 0) {
    const size_t filled = kColumns * done_ / total_;
    amount = absl::StrFormat("[%s%s] %3d%%", std::string(filled, '#'),
                             std::string(kColumns - filled, ' '), uint64_t{100} * done_ / total_);
  }
  ShowProgress(absl::StrFormat("\r%s: %s, %.1f s%s", std::string(label_), amount,
                               std::chrono::duration<double>(shown_ - start_).count(),
                               std::string(end)));
}

}  // namespace tracejit::runtime
