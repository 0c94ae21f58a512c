// A thread that samples a Probe at short intervals.

#ifndef BACKENDS_RUNTIME_SAMPLER_H_
#define BACKENDS_RUNTIME_SAMPLER_H_

#include <cstdint>
#include <memory>

#include "backends/probe.h"

namespace tracejit::runtime {

// The thread keeps its own pace between launches, so short ones get their share of samples. If it
// cannot be started, there are none. A forked child may destroy its parent's sampler, but not use
// it.
class Sampler {
 public:
  Sampler();
  Sampler(const Sampler&) = delete;
  Sampler& operator=(const Sampler&) = delete;
  ~Sampler();

  void Start(Probe& probe);
  // Gives the number of samples since Start that found no worker in the kernel.
  uint64_t Stop();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

}  // namespace tracejit::runtime

#endif  // BACKENDS_RUNTIME_SAMPLER_H_
