// Watches a thread trace and evaluate, and writes down what it launches.
//
// Every buffer and argument that a launch uses must be an input, a constant that the thread made
// meanwhile, or the result of an earlier launch. Anything else, and any read of a value that
// depends on an input, makes the scripts unusable. The traced code itself runs on undisturbed.

#ifndef FREEZE_SCRIPT_WRITER_H_
#define FREEZE_SCRIPT_WRITER_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "backends/runtime/history.h"
#include "backends/runtime/observer.h"
#include "freeze/script.h"
#include "ir/registry/var.h"
#include "ir/registry/width.h"

namespace tracejit::freeze {

// A thread has at most one.
class ScriptWriter final : private TraceObserver, private runtime::Observer {
 public:
  ScriptWriter();
  ~ScriptWriter() override;

  // That of this thread, or null.
  static ScriptWriter* Current();

  // The next register, which stands for the kData `var`, or for nothing if that is empty.
  Register AddInput(const Var& var);
  Register register_count() const { return static_cast<Register>(origins_.size()); }

  // Adds the launches that would evaluate `vars`, and runs none of them.
  void AddWithoutRunning(absl::Span<const Var> vars);
  // Ends a script, and begins the next. `results` must be evaluated, just added, or empty.
  Script Finish(absl::Span<const Var> results);
  // Nothing unless `var` is a constant, or evaluated and known to the scripts.
  std::optional<Source> TryDescribe(const Var& var) const;
  // The buffer of a register that was supplied as it is, or null.
  const Ref<Buffer>& constant(Register each) const { return origins_[each].constant; }
  // Keeps later scripts from using the registers from `first` on.
  void Forget(Register first);

  // `reason` completes "The function ...". The first one stays.
  void Refuse(absl::string_view reason);
  // Empty if the scripts are usable.
  const std::string& refusal() const { return refusal_; }

  const absl::flat_hash_set<uint32_t>& pinned() const { return pinned_; }
  bool pins_all() const { return pins_all_; }

 private:
  struct Origin {
    bool varies = false;   // It depends on the contents of an input.
    Ref<Buffer> constant;  // If it was supplied as it is.
  };

  void OnPin(uint32_t width) override { pinned_.insert(width); }
  void OnConstant(const Var& var) override;
  void OnRun(const runtime::PlanRun& run) override;
  void OnRead(const Var& var) override;

  Register Add(uint64_t id, Origin origin);
  Register Find(uint64_t id);
  void CheckArgument(uint64_t id);
  Source Describe(const Var& var);

  absl::flat_hash_map<uint64_t, Register> registers_;  // By the ids of nodes.
  std::vector<Origin> origins_;
  absl::flat_hash_set<uint64_t> arguments_;
  absl::flat_hash_set<uint32_t> pinned_;
  bool pins_all_ = false;
  Script script_;
  std::string refusal_;
  RecordingMode outer_mode_;
};

}  // namespace tracejit::freeze

#endif  // FREEZE_SCRIPT_WRITER_H_
