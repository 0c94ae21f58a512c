// Describes a thread's launches in words.

#ifndef FREEZE_EXPLAIN_H_
#define FREEZE_EXPLAIN_H_

#include <cstddef>
#include <string>

#include "backends/runtime/observer.h"

namespace tracejit::freeze {

// Lists the launches of its lifetime, and for each why it is not part of the one before.
class Explainer final : private runtime::Observer {
 public:
  const std::string& text() const { return text_; }
  size_t launch_count() const { return launch_count_; }

 private:
  void OnRun(const runtime::PlanRun& run) override;
  void OnRead(const Var& var) override;

  std::string text_;
  size_t launch_count_ = 0;
  bool has_read_ = false;
};

}  // namespace tracejit::freeze

#endif  // FREEZE_EXPLAIN_H_
