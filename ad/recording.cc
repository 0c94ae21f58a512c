#include "ad/recording.h"

#include "ad/tape.h"

namespace tracejit::ad {

RecordingScope::RecordingScope(Kind kind, absl::Span<const Value> values) : outer_(current_) {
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
  current_ = this;
}

RecordingScope::~RecordingScope() { current_ = outer_; }

bool RecordingScope::Allows(const TapeNode* node) const {
  return by_default_ != (!exceptions_.empty() && exceptions_.contains(node->variable_id()));
}

void RecordingScope::Admit(const TapeNode* node) {
  if (current_ != nullptr && !current_->by_default_)
    current_->exceptions_.insert(node->variable_id());
}

}  // namespace tracejit::ad
