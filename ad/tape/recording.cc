#include "ad/tape/recording.h"

#include "ad/tape/tape.h"

namespace tracejit::ad {

RecordingScope::RecordingScope(Kind kind, absl::Span<const Value> values)
    : outer_(trace_state.recording) {
  const bool resumes = kind == Kind::kResume;
  if (values.empty()) {
    by_default_ = resumes;
  } else if (outer_ != nullptr) {
    by_default_ = outer_->by_default_;
    exceptions_ = outer_->exceptions_;
  }
  for (const Value& value : values) {
    if (value.tape() == nullptr) continue;
    if (resumes == by_default_) {
      exceptions_.erase(value.tape()->variable_id());
    } else {
      exceptions_.insert(value.tape()->variable_id());
    }
  }
  trace_state.recording = this;
}

RecordingScope::~RecordingScope() { trace_state.recording = outer_; }

bool RecordingScope::Allows(const TapeNode* node) const {
  return by_default_ != (!exceptions_.empty() && exceptions_.contains(node->variable_id()));
}

void RecordingScope::Admit(const TapeNode* node) {
  if (trace_state.recording != nullptr && !trace_state.recording->by_default_)
    trace_state.recording->exceptions_.insert(node->variable_id());
}

}  // namespace tracejit::ad
