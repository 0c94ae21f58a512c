#include "backends/runtime/executor.h"

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdlib>
#include <new>
#include <string_view>

#include "absl/strings/str_cat.h"
#include "backends/registry.h"
#include "backends/runtime/host.h"
#include "backends/runtime/iteration.h"
#include "backends/runtime/profile.h"
#include "backends/runtime/staging.h"
#include "ir/base/error.h"
#include "ir/base/flags.h"
#include "ir/trace/builder.h"

namespace tracejit::runtime {
namespace {

using schedule::kNoStorage;
using schedule::PlannedLaunch;
using schedule::StorageId;

// Of products that share a launch. Their outputs are all alive at once.
constexpr size_t kMostProducts = 8;
constexpr uint64_t kMostSharedOutputs = uint64_t{1} << 17;

// The flags win over TRACEJIT_TIER, which reaches all threads and child processes.
Tier ChosenTier() {
  static const Tier kFromEnvironment = [] {
    const char* value = std::getenv("TRACEJIT_TIER");
    const std::string_view name = value == nullptr ? "" : value;
    return name == "interpreter" ? Tier::kInterpreter
           : name == "compiler"  ? Tier::kCompiled
                                 : Tier::kAuto;
  }();
  if (HasFlag(Flag::kForceInterpreter)) return Tier::kInterpreter;
  return HasFlag(Flag::kForceCompiler) ? Tier::kCompiled : kFromEnvironment;
}

// A kernel with marks is new even to a program that has warmed up, and its profile should not be
// that of the interpreter. So it is compiled at once, unless it takes microseconds either way.
Tier TierForMarks(const LoadedKernel& kernel, uint32_t width) {
  constexpr size_t kMostInterpretedWork = size_t{1} << 20;
  const bool is_light = !kernel.has_loops && kernel.kernel->functions.empty() &&
                        kernel.kernel->code.size() * width <= kMostInterpretedWork;
  return ChosenTier() == Tier::kAuto && !is_light ? Tier::kCompiled : ChosenTier();
}

}  // namespace

bool IsWatched() {
  return HasFlag(Flag::kKernelHistory) || HasFlag(Flag::kPrintIr) || ShouldLog(LogLevel::kInfo) ||
         trace_state.profile != nullptr;
}

void Executor::Allocate(StorageId storage) {
  const Step& step = (*program_)[loaded_->plan.storages[storage]];
  owned_[storage] =
      backend_->Allocate(step.type, trace::CheckedWidth(ElementCount(step, *bindings_)));
  storages_[storage] = owned_[storage].get();
}

LaunchReport Executor::RunKernel(const PlannedLaunch& launch, LoadedKernel& kernel, Probe* probe) {
  arguments_.clear();
  for (const schedule::PlannedArgument& argument : launch.arguments) {
    const bool is_width = argument.source == schedule::PlannedArgument::Source::kWidth;
    arguments_.push_back(is_width ? bindings_->widths[argument.index]
                                  : bindings_->constants[argument.index]);
  }
  setups_.clear();
  for (const schedule::PlannedSetup& setup : launch.setups) {
    const bool is_copy = setup.source != kNoStorage;
    setups_.push_back({storages_[setup.target], is_copy ? storages_[setup.source] : nullptr,
                       (*program_)[loaded_->plan.storages[setup.target]].type,
                       is_copy ? 0 : bindings_->constants[setup.constant]});
  }
  sites_.assign(launch.sites.size(), kNoFault);

  if (!is_async_ && kernel.has_loops) WatchInterrupts();
  std::atomic<uint8_t>& interrupt = InterruptFlag();
  const uint32_t width = bindings_->widths[launch.width_class];
  const Launch request = {
      .width = width,
      .buffers = buffers_,
      .arguments = arguments_,
      .setups = setups_,
      .faults = absl::MakeSpan(sites_),
      .tier = probe == nullptr ? ChosenTier() : TierForMarks(kernel, width),
      .deterministic = loaded_->is_deterministic || HasFlag(Flag::kDeterministic),
      .interrupt = &interrupt,
      .probe = probe};
  std::shared_ptr<PendingFaults> pending;
  const LaunchReport report =
      is_async_ ? static_cast<AsyncExecutable&>(*kernel.executable).Start(request, pending)
                : kernel.executable->Run(request);
  has_written_ = true;
  if (pending != nullptr) pending_.push_back({std::move(pending), launch.sites});
  if (!is_async_ && kernel.has_loops && interrupt.load(std::memory_order_relaxed) != 0) {
    interrupt.store(0, std::memory_order_relaxed);
    Fail(ErrorKind::kInterrupt, "tracejit: a symbolic loop was interrupted.");
  }
  CollectFaults(launch.sites, sites_, faults_);

  if (!kernel.was_launched.load(std::memory_order_relaxed)) {
    kernel.was_launched.store(true, std::memory_order_relaxed);
  }
  return report;
}

LaunchReport Executor::RunKernelOrRoutine(size_t index, Probe* probe) {
  const PlannedLaunch& launch = loaded_->plan.launches[index];
  if (launch.routine == kNoStep) return RunKernel(launch, *loaded_->kernels[index], probe);
  const std::vector<const Buffer*> inputs(buffers_.begin(), buffers_.end() - 1);
  const Routine& routine = bindings_->routines[(*program_)[launch.routine].index];
  if (routine.is_linalg() && !backend_->is_host()) {
    RunOnHost(*backend_, routine, inputs, *buffers_.back());
  } else {
    backend_->Run(routine, inputs, *buffers_.back());
  }
  return {};
}

HistoryEntry Executor::EntryFor(size_t index) const {
  const PlannedLaunch& launch = loaded_->plan.launches[index];
  HistoryEntry entry;
  entry.backend = program_->backend;
  if (launch.routine != kNoStep) {
    const Routine& routine = bindings_->routines[(*program_)[launch.routine].index];
    entry.kind = HistoryEntry::Kind::kRoutine;
    entry.routine = routine.kind;
    entry.width = static_cast<uint32_t>(buffers_[0]->size() / SizeOf(routine.type));
    entry.input_count = static_cast<uint32_t>(buffers_.size() - 1);
    entry.output_count = 1;
    return entry;
  }
  const LoadedKernel& kernel = *loaded_->kernels[index];
  entry.width = bindings_->widths[launch.width_class];
  for (const BufferUse& use : kernel.kernel->buffers) {
    const bool is_input =
        use.access == BufferUse::Access::kLanes || use.access == BufferUse::Access::kRead;
    ++(is_input ? entry.input_count : entry.output_count);
  }
  entry.executable = kernel.executable;
  entry.hash = absl::StrCat(absl::Hex(kernel.fingerprint[0], absl::kZeroPad16),
                            absl::Hex(kernel.fingerprint[1], absl::kZeroPad16));
  entry.operation_count = static_cast<uint32_t>(InstructionCount(*kernel.kernel));
  entry.cache_hit = kernel.was_launched.load(std::memory_order_relaxed);
  return entry;
}

void Executor::Describe(const HistoryEntry& entry) {
  if (entry.kind != HistoryEntry::Kind::kKernel) return;
  if (HasFlag(Flag::kPrintIr))
    messages_.emplace_back(LogLevel::kDisable, entry.executable->Source());
  if (!ShouldLog(LogLevel::kInfo)) return;
  messages_.emplace_back(
      LogLevel::kInfo,
      absl::StrCat("tracejit: kernel ", entry.hash.substr(0, 16), " ran on ", entry.width,
                   " lanes in ", entry.execution_ms, " ms (", entry.operation_count,
                   " instructions, ", entry.input_count, " in, ", entry.output_count, " out, ",
                   entry.report.interpreted ? "interpreted" : "compiled", ")"));
}

void Executor::RunIterate(const PlannedLaunch& launch) {
  const Iteration& iteration = *bindings_->iterations[(*program_)[launch.routine].index];
  std::vector<Ref<Buffer>> operands;
  operands.reserve(launch.buffers.size());
  for (const StorageId storage : launch.buffers) operands.emplace_back(storages_[storage]);
  // What nothing else needs can be written in place.
  Release(launch);
  std::vector<bool> wanted(iteration.states());
  for (const auto [step, storage] : launch.finished) wanted[(*program_)[step].index] = true;

  Executor inner;
  std::vector<Ref<Buffer>> results = RunIteration(iteration, std::move(operands), wanted, inner);
  messages_.insert(messages_.end(), inner.messages_.begin(), inner.messages_.end());
  for (const auto [step, storage] : launch.finished) {
    owned_[storage] = std::move(results[(*program_)[step].index]);
    storages_[storage] = owned_[storage].get();
    if (auto message = FaultOf(*storages_[storage]))
      faults_.push_back({.site = {step}, .message = std::move(message)});
  }
}

void Executor::Release(const PlannedLaunch& launch) {
  for (const StorageId storage : launch.releases) {
    storages_[storage] = nullptr;
    owned_[storage] = nullptr;
  }
}

void Executor::RunLaunch(size_t index) {
  const PlannedLaunch& launch = loaded_->plan.launches[index];
  has_written_ = false;
  if (launch.routine != kNoStep && (*program_)[launch.routine].op == Op::kIterate) {
    return RunIterate(launch);
  }
  for (const StorageId storage : launch.allocations) Allocate(storage);
  buffers_.clear();
  for (const StorageId storage : launch.buffers) buffers_.push_back(storages_[storage]);

  if (!IsWatched() && launch.sections.empty()) {
    RunKernelOrRoutine(index, /*probe=*/nullptr);
    if (HasFlag(Flag::kLaunchBlocking)) backend_->Synchronize();
    return;
  }

  HistoryEntry entry = EntryFor(index);
  backend_->Synchronize();
  LaunchMeter meter(entry, launch.kernel.get(), launch.sections);
  const auto start = std::chrono::steady_clock::now();
  entry.report = RunKernelOrRoutine(index, meter.probe());
  backend_->Synchronize();
  const std::chrono::duration<double, std::milli> elapsed =
      std::chrono::steady_clock::now() - start;
  entry.execution_ms =
      std::max(elapsed.count() - entry.report.codegen_ms - entry.report.compile_ms, 0.0);
  meter.Finish(entry);
  Describe(entry);
  if (HasFlag(Flag::kKernelHistory)) AppendToHistory(std::move(entry));
}

const Routine* Executor::ProductOf(size_t index) const {
  const StepId id = loaded_->plan.launches[index].routine;
  if (id == kNoStep || (*program_)[id].op != Op::kRoutine) return nullptr;
  const Routine& routine = bindings_->routines[(*program_)[id].index];
  return routine.kind == Routine::Kind::kMatmul ? &routine : nullptr;
}

// The derivatives of a network's layer are such products, and starting the threads for each would
// take a good part of its time.
size_t Executor::CountLikeProducts(size_t first) const {
  const Routine* routine = ProductOf(first);
  if (routine == nullptr || routine->output_width() > kMostSharedOutputs || IsWatched() ||
      HasFlag(Flag::kLaunchBlocking)) {
    return 1;
  }
  const auto launches = absl::MakeConstSpan(loaded_->plan.launches).subspan(first, kMostProducts);
  for (size_t count = 1;; ++count) {
    const Routine* next = count < launches.size() ? ProductOf(first + count) : nullptr;
    const auto is_read = [&](const PlannedLaunch& earlier) {
      return std::ranges::count(launches[count].buffers, earlier.buffers.back()) != 0;
    };
    if (next == nullptr || *next != *routine || std::ranges::any_of(launches.first(count), is_read))
      return count;
  }
}

void Executor::RunProducts(size_t first, size_t count) {
  has_written_ = false;
  std::array<ProductCall, kMostProducts> calls;
  for (size_t i = 0; i < count; ++i) {
    const PlannedLaunch& launch = loaded_->plan.launches[first + i];
    for (const StorageId storage : launch.allocations) Allocate(storage);
    calls[i] = {{storages_[launch.buffers[0]], storages_[launch.buffers[1]]},
                storages_[launch.buffers[2]]};
  }
  backend_->RunProducts(*ProductOf(first), {calls.data(), count});
}

// The launches before number `finished` are complete, and that one may have written a part.
// Memory may have run out, so this needs none.
void Executor::Salvage(size_t finished, bool has_written) {
  const schedule::Plan& plan = loaded_->plan;
  salvage_.assign(plan.storages.size(), {});
  bool input_is_gone = false;
  for (size_t i = 0; i < finished + (has_written ? 1 : 0); ++i) {
    for (const StorageId storage : plan.launches[i].overwritten) {
      salvage_[storage].is_torn = true;
      input_is_gone |= (*program_)[plan.storages[storage]].op == Op::kData;
    }
    if (i == finished) break;
    for (const schedule::StoredStep& stored : plan.launches[i].finished) {
      salvage_[stored.storage] = {.step = stored.step};
    }
  }
  if (!input_is_gone) return;

  for (StorageId storage = 0; storage < plan.storages.size(); ++storage) {
    if (storages_[storage] == nullptr) continue;
    const auto [step, is_torn] = salvage_[storage];
    if (is_torn) MarkLost(*storages_[storage]);
    if (step != kNoStep) outputs_.push_back({step, Ref<Buffer>(storages_[storage])});
  }
  std::sort(outputs_.begin(), outputs_.end(), [](auto& a, auto& b) { return a.step < b.step; });
  MarkFaults();
}

void Executor::MarkFaults() try {
  const auto is_marked = [](const Buffer* buffer) { return buffer->fault() != nullptr; };
  if (!faults_.empty() ||
      std::any_of(bindings_->buffers.begin(), bindings_->buffers.end(), is_marked)) {
    SpreadFaults(*program_, *bindings_, faults_, absl::MakeSpan(outputs_));
  }
  if (is_async_) DeferFaults(*program_, *bindings_, std::exchange(pending_, {}), outputs_);
} catch (const std::bad_alloc&) {
  // There is no telling which of them are wrong.
  for (const schedule::Output& output : outputs_) MarkLost(*output.buffer);
  throw;
}

void Executor::Run(const LoadedPlan& loaded, const Program& program, const Bindings& bindings) {
  loaded_ = &loaded;
  program_ = &program;
  bindings_ = &bindings;
  backend_ = &GetBackend(program.backend);
  is_async_ = !backend_->is_host();
  const schedule::Plan& plan = loaded.plan;
  outputs_.clear();
  outputs_.reserve(plan.storages.size());
  salvage_.reserve(plan.storages.size());
  faults_.clear();
  pending_.clear();
  owned_.resize(plan.storages.size());
  storages_.clear();
  for (const StepId id : plan.storages) {
    storages_.push_back(program[id].op == Op::kData ? bindings.buffers[program[id].index]
                                                    : nullptr);
  }

  size_t index = 0;
  try {
    while (index < plan.launches.size()) {
      const size_t count = CountLikeProducts(index);
      count == 1 ? RunLaunch(index) : RunProducts(index, count);
      for (const size_t end = index + count; index < end; ++index) Release(plan.launches[index]);
    }
  } catch (const std::exception& exception) {
    const auto* error = dynamic_cast<const Error*>(&exception);
    Salvage(index, has_written_ || (error != nullptr && error->kind() == ErrorKind::kInterrupt));
    owned_.clear();
    throw;
  }
  for (const schedule::StoredStep& output : plan.outputs) {
    Ref<Buffer>& owned = owned_[output.storage];
    outputs_.push_back(
        {output.step, owned ? std::move(owned) : Ref<Buffer>(storages_[output.storage])});
  }
  MarkFaults();
}

}  // namespace tracejit::runtime
