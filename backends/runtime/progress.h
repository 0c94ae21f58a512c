// A progress bar of one line, which the host shows.

#ifndef BACKENDS_RUNTIME_PROGRESS_H_
#define BACKENDS_RUNTIME_PROGRESS_H_

#include <chrono>
#include <cstdint>
#include <string_view>

namespace tracejit::runtime {

class Progress {
 public:
  // Without a label it does nothing. `total` is zero if it is not known.
  Progress(std::string_view label, uint32_t total);

  void Advance() {
    if (!label_.empty()) Count();
  }
  void Finish();

 private:
  using Clock = std::chrono::steady_clock;

  void Count();
  void Show(std::string_view end);

  std::string_view label_;
  uint32_t total_;
  uint32_t done_ = 0;
  Clock::time_point start_;
  Clock::time_point shown_;
};

}  // namespace tracejit::runtime

#endif  // BACKENDS_RUNTIME_PROGRESS_H_
