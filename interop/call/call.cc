#include "interop/call/call.h"

#include <exception>
#include <utility>

#include "ad/sweep/transform.h"
#include "ad/tape/recording.h"
#include "ad/tape/tape.h"
#include "ir/base/error.h"
#include "ir/base/flags.h"
#include "ir/base/log.h"
#include "ir/registry/scope.h"
#include "ir/transform/batch.h"

namespace tracejit::interop {
namespace {

class CallContext {
 public:
  explicit CallContext(uint32_t flags) : saved_flags_(std::exchange(trace_state.flags, flags)) {}
  CallContext(const CallContext&) = delete;
  CallContext& operator=(const CallContext&) = delete;
  ~CallContext() { trace_state.flags = saved_flags_; }

 private:
  uint32_t saved_flags_;
  ScopedContext outside_regions_{nullptr, Var(), /*strict=*/true};
  ad::RecordingScope recording_{ad::RecordingScope::Kind::kResume};
};

void CheckSeed(const Tensor& seed, const Tensor& of) {
  if (seed.shape != of.shape) {
    Fail(ErrorKind::kValue, "tracejit.wrap(): a derivative of shape ", array::ShapeText(seed.shape),
         " was given for a tensor of shape ", array::ShapeText(of.shape), ".");
  }
}

}  // namespace

Call::Call(uint32_t flags) : flags_(flags), first_tape_id_(ad::TapeNode::NextId()) {}

// Delegating makes the destructor settle the loans if `function` throws.
Call::Call(uint32_t flags, std::vector<Input> inputs, Callee function) : Call(flags) {
  const CallContext context(flags_);
  for (Input& input : inputs) Borrow(std::move(input.imported), input.watched);
  outputs_ = function(inputs_);
}

Call::~Call() {
  if (loans_.empty()) return;
  Forget();
  try {
    SettleLoans();
  } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch)
    // Without memory for a copy the loans go on, and another exception is on its way.
  }
}

Tensor Call::Borrow(Imported imported, bool watched) {
  if (imported.is_complex) {
    Fail(ErrorKind::kType,
         "tracejit.wrap(): no tensor holds complex elements. Pass the real and imaginary parts.");
  }
  if (imported.loan) {
    lent_buffers_.push_back(MakeTemporary(imported.loan));
    loans_.push_back(std::move(imported.loan));
  }
  Tensor& input = inputs_.emplace_back(std::move(imported.tensor));
  is_nested_ |= input.value.tape() != nullptr;
  if (watched && IsFloat(input.value.type())) {
    input.value = ad::Watch(input.value);
    watched_.push_back(inputs_.size() - 1);
  }
  return input;
}

Call Call::Derive(ad::Mode mode, std::vector<std::optional<Imported>> seeds,
                  bool differentiable) const {
  const bool forward = mode == ad::Mode::kForward;
  const std::vector<Tensor>& seeded = forward ? inputs_ : outputs_;
  if (seeds.size() != seeded.size()) {
    Fail(ErrorKind::kValue, "tracejit.wrap(): ", seeds.size(), " derivatives were given for ",
         seeded.size(), " tensors. Does the function give the same results on every call?");
  }
  const CallContext context(flags_);
  Call result(flags_);
  if (differentiable) {
    result.inputs_ = inputs_;
    result.watched_ = watched_;
  }
  // A watched seed also makes the sweep record itself.
  std::vector<ad::Value> seed_values(seeds.size());
  for (size_t i = 0; i < seeds.size(); ++i) {
    if (!seeds[i]) continue;
    CheckSeed(seeds[i]->tensor, seeded[i]);
    seed_values[i] = result.Borrow(*std::move(seeds[i]), differentiable).value;
  }

  std::vector<ad::Value> sources;
  std::vector<ad::Value> targets;
  std::vector<ad::Value> used_seeds;
  for (const size_t i : watched_) {
    sources.push_back(inputs_[i].value);
    if (forward) {
      used_seeds.push_back(std::move(seed_values[i]));
    } else {
      result.outputs_.push_back({{}, inputs_[i].shape});
    }
  }
  for (size_t i = 0; i < outputs_.size(); ++i) {
    if (!IsFloat(outputs_[i].value.type())) continue;
    targets.push_back(outputs_[i].value);
    if (forward) {
      result.outputs_.push_back({{}, outputs_[i].shape});
    } else {
      used_seeds.push_back(std::move(seed_values[i]));
    }
  }
  // Otherwise an array that the function captured would have the sweep recorded for nobody.
  std::optional<ad::RecordingScope> suspension;
  if (!differentiable && !is_nested_ && !result.is_nested_) {
    suspension.emplace(ad::RecordingScope::Kind::kSuspend);
  }
  std::vector<ad::Value> derivatives = forward ? ad::Pushforward(sources, targets, used_seeds)
                                               : ad::Pullback(sources, targets, used_seeds);
  for (size_t i = 0; i < derivatives.size(); ++i) {
    result.outputs_[i].value = std::move(derivatives[i]);
  }
  return result;
}

std::vector<Exported> Call::Finish(absl::Span<Call* const> calls) {
  if (calls.empty()) return {};
  const CallContext context(calls[0]->flags_);
  std::vector<Tensor> results;
  for (Call* call : calls) {
    for (const Tensor& output : call->outputs_) {
      if (!call->is_member_) results.push_back({output.value.var(), output.shape});
    }
    // Values that nobody holds are not stored, and a result that nobody holds is not copied.
    if (call->watched_.empty()) call->Forget();
  }
  std::vector<Exported> exports;
  try {
    exports = ExportWritable(std::move(results));
  } catch (const std::exception&) {
    for (Call* call : calls) call->SettleLoans();
    throw;
  }
  for (Call* call : calls) call->SettleLoans();

  bool is_shown = false;
  for (Call* call : calls) {
    for (const auto& buffer : std::exchange(call->lent_buffers_, {})) is_shown |= buffer->views > 0;
  }
  if (is_shown) {
    Log(LogLevel::kWarn,
        "tracejit.wrap(): the function kept a DLPack view of an argument. That is the caller's "
        "memory, and changes with it. Keep np.asarray(x), or pass copy=True to from_dlpack().");
  }
  return exports;
}

std::vector<Exported> Call::FinishBatch(const array::Shape& batch, std::vector<Members> inputs) {
  const uint32_t size = array::ElementCount(batch);
  Call whole(flags_);
  {
    const CallContext context(flags_);
    std::vector<transform::BatchInput> bindings;
    bindings.reserve(inputs.size());
    for (Members& input : inputs) {
      bindings.push_back(
          {input.placeholder, whole.Borrow(std::move(input.imported), false).value.var()});
    }
    std::vector<transform::BatchOutput> wanted;
    wanted.reserve(outputs_.size());
    for (const Tensor& output : outputs_) wanted.push_back({output.value.var()});
    for (Var& stacked : transform::Batch(size, bindings, wanted)) {
      const array::Shape& own = outputs_[whole.outputs_.size()].shape;
      array::Shape shape = batch;
      shape.insert(shape.end(), own.begin(), own.end());
      whole.outputs_.push_back({std::move(stacked), std::move(shape)});
    }
  }
  is_member_ = true;
  return Finish({&whole, this});
}

void Call::Forget() {
  inputs_.clear();
  watched_.clear();
  outputs_.clear();
}

void Call::SettleLoans() {
  std::vector<const ad::Value*> holders;
  holders.reserve(inputs_.size() + outputs_.size());
  for (const Tensor& input : inputs_) holders.push_back(&input.value);
  for (const Tensor& output : outputs_) holders.push_back(&output.value);
  EndEscapedLoans(loans_, holders, first_tape_id_);
  loans_.clear();
}

}  // namespace tracejit::interop
