// Lets a worker of the CPU run evaluations while the host traces the next ones.
//
// The problem: a step of a small network or simulation takes about as long to trace as to run. Done
// in turn, the other cores idle while the host traces, and the two evict each other from its cache.
//
// The method: an evaluation that nobody waits for is captured and planned as usual, but its outputs
// are promised buffers, which have no memory yet. One thread at a time runs the backlog in order,
// and each promised buffer then takes over the memory and the fault of a real output. So the graph
// does not depend on timing, and only the inputs stay in memory for longer. A host that is
// far enough ahead, or that needs a result, helps with the launches.
//
// An evaluation that fails, for want of memory, stays first in the backlog. The next thread that
// waits tries it again and gets the exception, unless nothing needs its outputs any more.

#ifndef BACKENDS_RUNTIME_BACKLOG_H_
#define BACKENDS_RUNTIME_BACKLOG_H_

#include <cstddef>
#include <memory>

#include "backends/runtime/executor.h"
#include "backends/runtime/plan_cache.h"
#include "ir/base/buffer.h"
#include "ir/function/program.h"

namespace tracejit::runtime {

// Like Executor::Run, but it adds the plan to the backlog if that is likely to save time.
void RunSoon(const std::shared_ptr<const LoadedPlan>& plan, const Bindings& bindings,
             Executor& executor);

// Returns once all that is in the backlog now has run.
void FinishBacklog();

// Must precede any use of the data or the fault of a node's buffer, other than by RunSoon.
void WaitFor(const Buffer& buffer);

// For tests: whether TRACEJIT_BACKLOG is "all". Each evaluation that can then goes to the backlog.
bool DefersAll();

// How many evaluations have been added to the backlog, on all threads.
size_t BacklogCount();

}  // namespace tracejit::runtime

#endif  // BACKENDS_RUNTIME_BACKLOG_H_
