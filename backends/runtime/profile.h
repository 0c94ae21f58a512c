// Records where one thread's time goes: its evaluations, their launches, and within a kernel that
// has marks, its sections.

#ifndef BACKENDS_RUNTIME_PROFILE_H_
#define BACKENDS_RUNTIME_PROFILE_H_

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "backends/probe.h"
#include "backends/runtime/history.h"
#include "backends/runtime/sampler.h"
#include "ir/base/origin.h"
#include "ir/base/trace_state.h"
#include "ir/kernel/kernel.h"
#include "ir/schedule/section.h"

namespace tracejit::runtime {

// It is the thread's profile for its lifetime. There is at most one, and a forked child has none.
class Profile {
 public:
  using Clock = std::chrono::steady_clock;

  // All launches of one kernel with one table of sections, or of one kind of routine from one line.
  struct Total {
    HistoryEntry first;  // Without its executable, and with a count that leaves marks out.
    uint32_t line = 0;   // That first evaluated it.
    uint64_t launches = 0;
    uint64_t interpreted_launches = 0;
    uint64_t lanes = 0;
    double execution_ms = 0;
    double compile_ms = 0;

    std::vector<schedule::Section> sections;
    std::unique_ptr<Probe> probe;  // Null if there are none.
    uint64_t samples_outside = 0;  // During its launches, while no worker was in the kernel.
  };

  // An evaluation, or a launch, which starts with any compiling.
  struct Event {
    static constexpr uint32_t kEvaluation = ~uint32_t{0};

    uint32_t total = kEvaluation;  // The place in totals().
    uint32_t line = 0;
    uint32_t width = 0;
    double start_ms = 0;
    double duration_ms = 0;
    double compile_ms = 0;
  };
  // Later ones count only in the totals.
  static constexpr size_t kMostEvents = size_t{1} << 18;

  // Brackets scheduling and launching, from before the host's lock is released.
  class Evaluation {
   public:
    Evaluation() : profile_(trace_state.profile) {
      if (profile_ != nullptr) profile_->BeginEvaluation();
    }
    Evaluation(const Evaluation&) = delete;
    Evaluation& operator=(const Evaluation&) = delete;
    ~Evaluation() {
      if (profile_ != nullptr && profile_ == trace_state.profile) profile_->EndEvaluation();
    }

    // There was nothing to do.
    void Cancel() {
      if (profile_ != nullptr) --profile_->open_evaluations_;
      profile_ = nullptr;
    }

   private:
    Profile* profile_;
  };

  // With `by_line`, nodes note their origins, and so kernels get marks.
  Profile(LineProvider provider, bool by_line);
  Profile(const Profile&) = delete;
  Profile& operator=(const Profile&) = delete;
  ~Profile();

  double elapsed_ms() const;
  double evaluation_ms() const { return evaluation_ms_; }
  const std::vector<std::unique_ptr<Total>>& totals() const { return totals_; }
  // In the order of their ends.
  const std::vector<Event>& events() const { return events_; }
  uint64_t dropped_events() const { return dropped_events_; }

 private:
  friend class LaunchMeter;

  void BeginEvaluation() noexcept;
  void EndEvaluation() noexcept;
  uint32_t FindTotal(const HistoryEntry& entry, const Kernel* kernel,
                     const std::vector<schedule::Section>& sections);
  void AddEvent(const Event& event) noexcept;

  const LineProvider provider_;
  const Clock::time_point start_ = Clock::now();
  std::optional<Sampler> sampler_;

  int open_evaluations_ = 0;
  Event evaluation_;
  double evaluation_ms_ = 0;

  std::vector<std::unique_ptr<Total>> totals_;
  std::map<std::tuple<BackendId, std::string, Routine::Kind, uint32_t>, std::vector<uint32_t>>
      numbers_;
  std::vector<Event> events_;
  uint64_t dropped_events_ = 0;
};

// Measures a launch for the thread's profile. Marks get a probe even if there is no profile, since
// a recording that was made under one may be replayed after it.
class LaunchMeter {
 public:
  // `entry` says what is about to run. `kernel` is null for a routine.
  LaunchMeter(const HistoryEntry& entry, const Kernel* kernel,
              const std::vector<schedule::Section>& sections);
  LaunchMeter(const LaunchMeter&) = delete;
  LaunchMeter& operator=(const LaunchMeter&) = delete;
  ~LaunchMeter();

  Probe* probe() const { return probe_; }
  // `entry` now has the report and the time.
  void Finish(const HistoryEntry& entry) noexcept;

 private:
  uint64_t StopSampling() noexcept;

  Profile* profile_ = trace_state.profile;
  Profile::Event event_;
  std::unique_ptr<Probe> unread_probe_;
  Probe* probe_ = nullptr;
  bool is_sampling_ = false;
};

}  // namespace tracejit::runtime

#endif  // BACKENDS_RUNTIME_PROFILE_H_
