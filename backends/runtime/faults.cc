#include "backends/runtime/faults.h"

#include <memory>
#include <string>
#include <vector>

#include "ir/error.h"
#include "ir/schedule/dataflow.h"
#include "ir/trace/range_check.h"

namespace tracejit::runtime {
namespace {

using schedule::StepId;
using Message = std::shared_ptr<const std::string>;

// Made in advance, since it is needed when memory has run out.
const Message* const kLost = new Message(std::make_shared<const std::string>(
    "tracejit: this array depends on a scatter that was under way when an evaluation failed or was "
    "interrupted, so its contents are lost. Compute it again."));

}  // namespace

void SpreadFaults(const schedule::Program& program, const schedule::Bindings& bindings,
                  absl::Span<const Fault> faults, absl::Span<schedule::Output> outputs) {
  std::vector<Message> messages(program.size());
  for (const Fault& fault : faults) {
    const schedule::Step& check = program[fault.check];
    const Bits size = bindings.constants[program[program.operands(fault.check)[1]].index];
    messages[fault.check] = std::make_shared<const std::string>(
        trace::DescribeFault(static_cast<Access>(check.mode), fault.index,
                             static_cast<uint32_t>(size), bindings.constants[check.index]));
  }

  bool changed = true;
  const auto inherit = [&](StepId id, StepId source) {
    if (messages[id] != nullptr || messages[source] == nullptr) return;
    messages[id] = messages[source];
    changed |= id < source;
  };
  while (std::exchange(changed, false)) {
    for (StepId id = 0; id < program.size(); ++id) {
      const schedule::Step& step = program[id];
      if (step.op == Op::kData) messages[id] = bindings.buffers[step.index]->fault();
      if (step.op == Op::kLoop) {
        // The loop's own step stands for its trip count.
        const schedule::LoopView loop(program, id);
        inherit(id, loop.entry());
        inherit(id, loop.condition());
        for (uint32_t i = 0; i < loop.states(); ++i) {
          inherit(loop.parameter(i), loop.initial(i));
          inherit(loop.parameter(i), loop.next(i));
        }
        continue;
      }
      for (const StepId operand : program.operands(id)) {
        inherit(id, operand);
        if (program[operand].op == Op::kLoop) {
          inherit(id, schedule::LoopView(program, operand).parameter(step.index));
        }
      }
    }
  }
  for (const schedule::Output& output : outputs) {
    if (output.buffer->fault() == nullptr) output.buffer->set_fault(messages[output.step]);
  }
}

void MarkLost(Buffer& buffer) { buffer.set_fault(*kLost); }

void CheckReadable(const Buffer& buffer) {
  if (buffer.fault() == nullptr) return;
  Fail(buffer.fault() == *kLost ? ErrorKind::kRuntime : ErrorKind::kIndex, *buffer.fault());
}

}  // namespace tracejit::runtime
