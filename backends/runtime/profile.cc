#include "backends/runtime/profile.h"

#include <pthread.h>

#include <algorithm>
#include <new>
#include <utility>

#include "ir/base/error.h"

namespace tracejit::runtime {
namespace {

using schedule::Section;

void Leave() {
  trace_state.profile = nullptr;
  SetLineProvider(nullptr);
}

const bool kForkSafe = pthread_atfork(nullptr, nullptr, Leave) == 0;

uint32_t MarkCount(const Kernel& body) {
  auto count = static_cast<uint32_t>(std::ranges::count(body.code, Op::kMark, &Instruction::op));
  for (const Kernel& function : body.functions) count += MarkCount(function);
  return count;
}

}  // namespace

Profile::Profile(LineProvider provider, bool by_line) : provider_(provider) {
  if (trace_state.profile != nullptr) {
    Fail(ErrorKind::kRuntime,
         "tracejit.profile(): this thread is in a profile already. End that one first.");
  }
  trace_state.profile = this;
  if (by_line) SetLineProvider(provider);
}

Profile::~Profile() {
  if (trace_state.profile == this) Leave();
}

double Profile::elapsed_ms() const {
  return std::chrono::duration<double, std::milli>(Clock::now() - start_).count();
}

// A buffer's owner may call back into the library, and so evaluate within an evaluation.
void Profile::BeginEvaluation() noexcept {
  if (open_evaluations_++ == 0) evaluation_ = {.line = provider_(), .start_ms = elapsed_ms()};
}

void Profile::EndEvaluation() noexcept {
  if (--open_evaluations_ != 0) return;
  evaluation_.duration_ms = elapsed_ms() - evaluation_.start_ms;
  evaluation_ms_ += evaluation_.duration_ms;
  AddEvent(evaluation_);
}

void Profile::AddEvent(const Event& event) noexcept {
  try {
    if (events_.size() < kMostEvents) return events_.push_back(event);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch)
    // The work is done, and must not be lost for its record.
  }
  ++dropped_events_;
}

uint32_t Profile::FindTotal(const HistoryEntry& entry, const Kernel* kernel,
                            const std::vector<Section>& sections) {
  std::vector<uint32_t>& candidates = numbers_[{entry.backend, entry.hash, entry.routine,
                                                kernel == nullptr ? evaluation_.line : 0}];
  for (const uint32_t number : candidates) {
    if (totals_[number]->sections == sections) return number;
  }
  auto total = std::make_unique<Total>();
  total->first = entry;
  total->first.executable = nullptr;
  total->line = evaluation_.line;
  if (!sections.empty()) {
    total->first.operation_count -= MarkCount(*kernel);
    total->sections = sections;
    total->probe = std::make_unique<Probe>(sections.size());
  }
  totals_.push_back(std::move(total));
  return candidates.emplace_back(totals_.size() - 1);
}

LaunchMeter::LaunchMeter(const HistoryEntry& entry, const Kernel* kernel,
                         const std::vector<Section>& sections) {
  if (profile_ == nullptr) {
    if (!sections.empty()) unread_probe_ = std::make_unique<Probe>(sections.size());
    probe_ = unread_probe_.get();
    return;
  }
  event_.total = profile_->FindTotal(entry, kernel, sections);
  probe_ = profile_->totals_[event_.total]->probe.get();
  if (probe_ != nullptr) {
    if (!profile_->sampler_) profile_->sampler_.emplace();
    profile_->sampler_->Start(*probe_);
    is_sampling_ = true;
  }
  event_.start_ms = profile_->elapsed_ms();
}

LaunchMeter::~LaunchMeter() { StopSampling(); }

uint64_t LaunchMeter::StopSampling() noexcept {
  return std::exchange(is_sampling_, false) ? profile_->sampler_->Stop() : 0;
}

void LaunchMeter::Finish(const HistoryEntry& entry) noexcept {
  if (profile_ == nullptr) return;
  const uint64_t samples_outside = StopSampling();
  event_.line = profile_->evaluation_.line;
  event_.width = entry.width;
  event_.compile_ms = entry.report.codegen_ms + entry.report.compile_ms;
  event_.duration_ms = event_.compile_ms + entry.execution_ms;
  profile_->AddEvent(event_);

  Profile::Total& total = *profile_->totals_[event_.total];
  ++total.launches;
  total.interpreted_launches += entry.report.interpreted ? 1 : 0;
  total.lanes += entry.width;
  total.execution_ms += entry.execution_ms;
  total.compile_ms += event_.compile_ms;
  // Those that fell on compiling cannot be told from the others.
  if (event_.compile_ms == 0) total.samples_outside += samples_outside;
}

}  // namespace tracejit::runtime
