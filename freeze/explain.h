// Describes a thread's launches in words.

#ifndef FREEZE_EXPLAIN_H_
#define FREEZE_EXPLAIN_H_

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "backends/runtime/observer.h"

namespace tracejit::freeze {

// Lists the launches of its lifetime, and for each why it is not part of the one before. Launches
// that repeat an earlier one, for the same kind of reason, share its line.
class Explainer final : private runtime::Observer {
 public:
  std::string text() const;
  size_t launch_count() const { return launch_count_; }

 private:
  struct Group {
    std::string text;  // Of the first.
    std::vector<size_t> launches;
  };

  void OnRun(const runtime::PlanRun& run) override;
  void OnRead(const Var& var) override;

  std::vector<Group> groups_;
  // By the kernel's fingerprint, and the text without the number of an earlier launch.
  std::map<std::pair<std::array<uint64_t, 2>, std::string>, size_t> numbers_;
  size_t launch_count_ = 0;
  bool has_read_ = false;
};

}  // namespace tracejit::freeze

#endif  // FREEZE_EXPLAIN_H_
