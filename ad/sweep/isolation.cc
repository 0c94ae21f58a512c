#include "ad/sweep/isolation.h"

#include <utility>

#include "ad/rules/memory.h"
#include "ad/tape/recording.h"

namespace tracejit::ad {

Isolation::Isolation() : outer_(trace_state.isolation), first_id_(TapeNode::NextId()) {
  trace_state.isolation = this;
}

Isolation::~Isolation() { End(); }

void Isolation::End() {
  if (std::exchange(open_, false)) trace_state.isolation = outer_;
}

std::vector<Isolation::Arrival> Isolation::Release() {
  End();
  return std::exchange(arrivals_, {});
}

std::vector<Var> Isolation::held() const {
  std::vector<Var> gradients;
  gradients.reserve(arrivals_.size());
  for (const Arrival& arrival : arrivals_) gradients.push_back(arrival.gradient.var());
  return gradients;
}

bool Isolation::HasCompleteTangent(const TapeNode& node) const {
  for (const Edge& edge : complete_) {
    if (edge.node() == &node) return true;
  }
  return outer_ != nullptr && outer_->HasCompleteTangent(node);
}

void Isolation::Hold(Arrival arrival, uint32_t flags) {
  flags_ = flags;
  for (Arrival& earlier : arrivals_) {
    if (earlier.node.node() != arrival.node.node()) continue;
    earlier.gradient = AddTerms(earlier.gradient, arrival.gradient);
    return;
  }
  arrivals_.push_back(std::move(arrival));
}

}  // namespace tracejit::ad
