#include "backends/cuda/devices.h"

#include <atomic>
#include <bit>
#include <mutex>
#include <vector>

#include "absl/strings/str_cat.h"
#include "backends/cuda/routines/device_state.h"
#include "ir/base/error.h"

namespace tracejit::cuda {
namespace {

std::string Summary(const DeviceInfo& info) {
  return absl::StrCat(info.name, " (compute capability ", info.sm / 10, ".", info.sm % 10, ")");
}

// Empty if the device can be used.
std::string ProblemOf(const DeviceInfo& info) {
  if (info.sm < kOldestSm) return absl::StrCat(Summary(info), " is too old, since 7.0 is needed");
  return info.is_prohibited ? absl::StrCat(Summary(info), " is in the compute mode \"prohibited\"")
                            : "";
}

struct Selection {
  static Selection& Get() {
    static auto* selection = new Selection;
    return *selection;
  }

  Selection() : problem(GetDriver().problem) {
    if (!problem.empty()) return;
    states.resize(GetDriver().device_count);
    for (int candidate = 0; candidate < GetDriver().device_count; ++candidate) {
      try {
        problem = ProblemOf(QueryDevice(candidate));
      } catch (const Error& error) {
        problem = error.what();
      }
      if (!problem.empty()) continue;
      ordinal = candidate;
      return;
    }
  }

  std::string problem;
  std::mutex mutex;
  std::atomic<int> ordinal = 0;
  std::vector<DeviceState*> states;
  const std::shared_ptr<const void> hold = std::make_shared<char>();
};

// Apart from Selection, so that asking for it does not start the driver.
std::atomic<DeviceState*> started = nullptr;

}  // namespace

const std::string& WhyUnavailable() { return Selection::Get().problem; }

void RequireAvailable() {
  if (WhyUnavailable().empty()) return;
  Fail(ErrorKind::kRuntime, "tracejit: the cuda backend is not available: ", WhyUnavailable(),
       ". Use tracejit.llvm or tracejit.auto.");
}

int DeviceCount() { return GetDriver().problem.empty() ? GetDriver().device_count : 0; }

int CurrentDevice() { return Selection::Get().ordinal; }

void SetDevice(int64_t number) {
  RequireAvailable();
  if (number < 0 || number >= DeviceCount()) {
    Fail(ErrorKind::kValue, "tracejit.set_device(): there is no device ", number,
         ". Pass a number from 0 to ", DeviceCount() - 1, ".");
  }
  const auto ordinal = static_cast<int>(number);
  if (const std::string problem = ProblemOf(QueryDevice(ordinal)); !problem.empty()) {
    Fail(ErrorKind::kValue, "tracejit.set_device(): ", problem, ". Choose another device.");
  }
  Selection& selection = Selection::Get();
  if (ordinal == selection.ordinal) return;
  if (DeviceState* old = started) old->device().Trim();
  const std::lock_guard lock(selection.mutex);
  DeviceState* old = started;
  const size_t arrays =
      (old != nullptr ? old->memory().memory_use().buffers : 0) + selection.hold.use_count() - 1;
  if (arrays != 0) {
    Fail(ErrorKind::kRuntime, "tracejit.set_device(): device ", selection.ordinal.load(),
         " still holds ", arrays, " array(s). Choose the device first, or delete them.");
  }
  selection.ordinal = ordinal;
  started = selection.states[ordinal];
}

std::string DescribeDevice() {
  RequireAvailable();
  const int version = GetDriver().version;
  return absl::StrCat(Summary(QueryDevice(CurrentDevice())), ", CUDA ", version / 1000, ".",
                      version % 1000 / 10);
}

std::shared_ptr<const void> HoldDevice() { return Selection::Get().hold; }

DeviceState& CurrentDeviceState() {
  if (DeviceState* state = started) return *state;
  RequireAvailable();
  Selection& selection = Selection::Get();
  const std::lock_guard lock(selection.mutex);
  DeviceState*& state = selection.states[selection.ordinal];
  if (state == nullptr) state = new DeviceState(selection.ordinal);
  started = state;
  return *state;
}

DeviceState* StartedDeviceState() { return started; }

}  // namespace tracejit::cuda
