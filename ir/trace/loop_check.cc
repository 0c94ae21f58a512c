#include "ir/trace/loop_check.h"

#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "ir/base/error.h"

namespace tracejit::trace {
namespace {

constexpr size_t kNoState = ~size_t{0};

class Checker {
 public:
  Checker(const Body& body, const LoopOptions& options)
      : body_(body), names_(options.names), is_replay_(options.is_replay), width_(options.width) {
    for (size_t i = 0; i < body.parameters.size(); ++i) states_[body.parameters[i].id()] = i;
  }

  uint32_t width() const { return width_; }

  void AddWidth(uint32_t width, size_t state = kNoState) {
    if (width == 1 || width == width_) return;
    if (width_ != 1) {
      Fail(ErrorKind::kRuntime, "tracejit.while_loop(): ", Describe(state), " has size ", width,
           ", but the loop runs on ", width_, " lanes",
           width_state_ == kNoState ? "" : absl::StrCat(", the size of ", Describe(width_state_)),
           ". A size can change only from 1.");
    }
    width_ = width;
    width_state_ = state;
  }

  void CheckState(size_t i, const Var& initial) {
    const Var& next = body_.results[i];
    if (next.type() != initial.type() || next.backend() != initial.backend() ||
        next.length() != initial.length()) {
      Fail(ErrorKind::kRuntime, "tracejit.while_loop(): the body changes the type of ", Describe(i),
           " from ", Name(initial.backend()), ".", Name(initial.type()), " to ",
           Name(next.backend()), ".", Name(next.type()), ".");
    }
    if (next == body_.parameters[i] || IsArrayState(body_, i)) return;
    AddWidth(initial.free_width(), i);
    AddWidth(next.free_width(), i);
    CheckLaneUse(next);
  }

  // Nodes come oldest first.
  void CheckNode(const NodeCopy& node) {
    if (node.op == Op::kLoop) {
      AddWidth(node.var.free_width());
      owners_[node.var.id()] = &node;
      return;
    }
    if (node.op == Op::kResult) return FollowResult(node);
    for (size_t k = 0; k < node.operands.size(); ++k) {
      const Var& operand = node.operands[k];
      const Use use = UseOf(node.op, k, node.function.get());
      const size_t state = StateOf(operand);
      if (use == Use::kLane) {
        AddWidth(operand.free_width(), state);
        CheckLaneUse(operand);
      } else if (state != kNoState) {
        CheckArrayUse(state, use == Use::kWrite);
        if (IsScatter(node.op)) states_[node.var.id()] = state;
      }
    }
    if (node.op == Op::kCopy) AddWidth(node.var.free_width());
    if (HasSeveralResults(node.op)) owners_[node.var.id()] = &node;
  }

  void CheckArrayState(size_t i) const {
    if (IsArrayState(body_, i) && StateOf(body_.results[i]) != i) {
      Fail(ErrorKind::kRuntime, "tracejit.while_loop(): the body replaces ", Describe(i),
           " by another array whose elements it writes. Write to the state itself, or use "
           "mode=\"evaluated\".");
    }
  }

 private:
  std::string Describe(size_t state) const {
    return state < names_.size() ? absl::StrCat("the state variable '", names_[state], "'")
                                 : "an array in the body";
  }

  // The state that `var` is, or is a version of.
  size_t StateOf(const Var& var) const {
    const auto entry = states_.find(var.id());
    return entry == states_.end() ? kNoState : entry->second;
  }

  void FollowResult(const NodeCopy& node) {
    if (!node.var.node()->is_version || node.var.length() != 0) return;
    const NodeCopy& owner = *owners_.at(node.operands[0].id());
    const size_t state = StateOf(PreviousVersion(owner, node.bits));
    if (state == kNoState) return;
    CheckArrayUse(state, /*writes=*/true);
    states_[node.var.id()] = state;
  }

  void CheckLaneUse(const Var& var) const {
    const size_t state = StateOf(var);
    if (state != kNoState && IsArrayState(body_, state)) {
      Fail(ErrorKind::kRuntime, "tracejit.while_loop(): the body writes to elements of ",
           Describe(state),
           ", so it can read it only by gather() or an index. Otherwise use scan() or iterate(), "
           "or mode=\"evaluated\".");
    }
  }

  void CheckArrayUse(size_t state, bool writes) const {
    const bool is_constant = body_.results[state] == body_.parameters[state];
    if (IsArrayState(body_, state) || (is_constant && (!writes || is_replay_))) return;
    Fail(ErrorKind::kRuntime, "tracejit.while_loop(): the body reads or writes single elements of ",
         Describe(state), " and also assigns to it, which needs all lanes in step. Use ",
         "scan() or iterate(), or mode=\"evaluated\".");
  }

  const Body& body_;
  absl::Span<const std::string> names_;
  bool is_replay_;
  uint32_t width_;
  size_t width_state_ = kNoState;
  absl::flat_hash_map<uint64_t, size_t> states_;
  absl::flat_hash_map<uint64_t, const NodeCopy*> owners_;  // Of results.
};

}  // namespace

uint32_t CheckLoop(const Body& body, absl::Span<const NodeCopy> nodes,
                   absl::Span<const Var> initial, const Var& entry_mask,
                   const LoopOptions& options) {
  const Var& condition = body.results.back();
  if (condition.type() != Type::kBool) {
    Fail(ErrorKind::kType, "tracejit.while_loop(): the condition must be a Bool, not ",
         Name(condition.type()), ".");
  }
  Checker checker(body, options);
  for (size_t i = 0; i < initial.size(); ++i) checker.CheckState(i, initial[i]);
  checker.AddWidth(entry_mask.free_width());
  checker.AddWidth(condition.free_width());
  for (const NodeCopy& node : nodes) checker.CheckNode(node);
  for (size_t i = 0; i < initial.size(); ++i) checker.CheckArrayState(i);
  return checker.width();
}

}  // namespace tracejit::trace
