#include "backends/runtime/ordered_scatters.h"

#include <algorithm>
#include <array>
#include <cstddef>
#include <map>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "backends/async.h"
#include "backends/runtime/faults.h"
#include "ir/kernel/conflicts.h"
#include "ir/kernel/log_replay.h"
#include "ir/kernel/scatter_log.h"

namespace tracejit::runtime {
namespace {

// One thread runs so few lanes in less time than the launches of a sort take.
constexpr uint32_t kFewLanes = 32;

// The kernels of log_replay.h are loaded once for all who use them.
Executable& Shared(Backend& backend, Kernel kernel) {
  using Key = std::pair<Backend*, std::array<uint64_t, 2>>;
  static auto* const kLoaded = new std::map<Key, std::shared_ptr<Executable>>;
  static std::mutex mutex;
  const std::lock_guard lock(mutex);
  std::shared_ptr<Executable>& loaded = (*kLoaded)[{&backend, Fingerprint(kernel)}];
  if (loaded == nullptr) loaded = backend.Load(std::make_shared<const Kernel>(std::move(kernel)));
  return *loaded;
}

// A LoggingKernel that is ready to launch.
struct LoggingCode {
  struct Log : LoggingKernel::Log {
    Type type;
    Executable* start;
    Executable* combine_blocks;  // Null for overwrites.
    Executable* replay;
  };

  LoggingCode(Backend& backend, LoggingKernel kernel) : slot_count(kernel.whole.buffers.size()) {
    for (const LoggingKernel::Log& log : kernel.logs) {
      const Type type = kernel.whole.buffers[log.values].type;
      logs.push_back(
          {log, type, &Shared(backend, CursorKernel(!log.terms)),
           log.op == ReduceOp::kNone ? nullptr : &Shared(backend, BlockKernel(type, log.op)),
           &Shared(backend, ReplayKernel(type, log.op))});
    }
    whole = backend.Load(std::make_shared<const Kernel>(std::move(kernel.whole)));
    if (kernel.quiet)
      quiet = backend.Load(std::make_shared<const Kernel>(*std::move(kernel.quiet)));
  }

  size_t slot_count;
  std::vector<Log> logs;
  std::shared_ptr<Executable> whole;
  std::shared_ptr<Executable> quiet;
};

// One launch, in rounds.
class Rounds {
 public:
  Rounds(Backend& backend, const LoggingCode& code, const Launch& launch, uint32_t terms_in_round)
      : backend_(backend),
        code_(code),
        launch_(launch),
        terms_in_round_(terms_in_round),
        buffers_(launch.buffers.begin(), launch.buffers.end()) {
    buffers_.resize(code.slot_count);
    for (const LoggingCode::Log& log : code.logs) {
      logs_.push_back({log, uint64_t{launch.width} * log.terms.value_or(0)});
    }
  }

  // Whether it has the code for as many passes as the launch may need.
  bool CanRun() const {
    const auto fits = [&](const Log& log) {
      return log.code.terms && log.total <= terms_in_round_;
    };
    return launch_.width < ~0U - 1 && (code_.quiet != nullptr || std::ranges::all_of(logs_, fits));
  }

  // Has all effects of the launch but those on the targets of the logs.
  LaunchReport Start(std::shared_ptr<PendingFaults>& faults) {
    if (!std::ranges::all_of(logs_, [](const Log& log) { return log.code.terms.has_value(); })) {
      CountTerms();
    }
    std::vector<BufferSetup> setups = OpenLogs(0);
    setups.insert(setups.end(), launch_.setups.begin(), launch_.setups.end());
    return static_cast<AsyncExecutable&>(*code_.whole).Start(LaunchWith(setups), faults);
  }

  void Finish() {
    const uint64_t most = std::ranges::max_element(logs_, {}, &Log::total)->total;
    for (uint64_t first = 0; first < most; first += terms_in_round_) {
      if (first != 0) RunQuietly(OpenLogs(first));
      for (const Log& log : logs_) Replay(log);
    }
  }

 private:
  struct Log {
    const LoggingCode::Log& code;
    uint64_t total = 0;
    Ref<Buffer> starts;  // If the terms are counted: the number of each lane's first.
    uint32_t capacity = 0;
    Ref<Buffer> keys;
    Ref<Buffer> values;
    Ref<Buffer> cursors;
  };

  Launch LaunchWith(absl::Span<const BufferSetup> setups) const {
    Launch launch = launch_;
    launch.buffers = buffers_;
    launch.setups = setups;
    launch.deterministic = false;
    return launch;
  }

  // Without sites, none of these waits.
  void RunQuietly(absl::Span<const BufferSetup> setups) { code_.quiet->Run(LaunchWith(setups)); }
  void Run(Executable& executable, uint32_t width, absl::Span<Buffer* const> buffers,
           absl::Span<const Bits> arguments = {}) const {
    executable.Run({.width = width,
                    .buffers = buffers,
                    .arguments = arguments,
                    .interrupt = launch_.interrupt});
  }

  // There is one more cursor than there are lanes, and then one whose start is the total.
  uint32_t cursor_count() const { return launch_.width + 2; }

  void Allocate(Log& log, uint32_t capacity) {
    log.capacity = capacity;
    const auto bind = [&](Ref<Buffer>& buffer, uint32_t slot, Type type, uint32_t count) {
      buffer = nullptr;
      buffer = backend_.Allocate(type, count);
      buffers_[slot] = buffer.get();
    };
    bind(log.keys, log.code.keys, Type::kUInt32, capacity);
    bind(log.values, log.code.values, log.code.type, capacity);
    bind(log.cursors, log.code.cursors, Type::kUInt64, cursor_count());
  }

  void CountTerms() {
    std::vector<BufferSetup> setups;
    for (Log& log : logs_) {
      Allocate(log, 0);
      setups.push_back({log.cursors.get(), nullptr, Type::kUInt64, 0});
    }
    RunQuietly(setups);
    for (Log& log : logs_) {
      if (log.code.terms) continue;
      log.starts = backend_.Allocate(Type::kUInt64, cursor_count());
      backend_.Run({.kind = Routine::Kind::kScan,
                    .type = Type::kUInt64,
                    .op = ReduceOp::kAdd,
                    .exclusive = true,
                    .length = cursor_count()},
                   {log.cursors.get()}, *log.starts);
      backend_.Download(&log.total, *log.starts, log.starts->size() - sizeof(log.total),
                        sizeof(log.total));
    }
  }

  // Readies each log for its terms from number `first` on. Gives what the launch has yet to do.
  std::vector<BufferSetup> OpenLogs(uint64_t first) {
    std::vector<BufferSetup> setups;
    for (Log& log : logs_) {
      Allocate(log, std::min<uint64_t>(log.total - std::min(log.total, first), terms_in_round_));
      if (const std::optional<uint32_t> terms = log.code.terms) {
        Run(*log.code.start, cursor_count(), {log.cursors.get()}, {log.capacity, first, *terms});
        setups.push_back({log.keys.get(), nullptr, Type::kUInt32, kNoKey});
      } else {
        Run(*log.code.start, cursor_count(), {log.cursors.get(), log.starts.get()},
            {log.capacity, first});
      }
    }
    return setups;
  }

  void Replay(const Log& log) const {
    if (log.capacity == 0) return;
    const Ref<Buffer> order = backend_.Allocate(Type::kUInt32, log.capacity);
    backend_.Run({.kind = Routine::Kind::kArgsort, .type = Type::kUInt32, .length = log.capacity},
                 {log.keys.get()}, *order);
    const uint32_t blocks = log.code.combine_blocks != nullptr ? log.capacity / kReplayBlock : 0;
    const Ref<Buffer> totals = backend_.Allocate(log.code.type, blocks);
    const std::array buffers = {log.keys.get(), log.values.get(), order.get(), totals.get(),
                                launch_.buffers[log.code.values]};
    if (blocks != 0) Run(*log.code.combine_blocks, blocks, {buffers.data(), buffers.size() - 1});
    Run(*log.code.replay, log.capacity, buffers, {log.capacity});
  }

  Backend& backend_;
  const LoggingCode& code_;
  const Launch& launch_;
  uint32_t terms_in_round_;
  std::vector<Buffer*> buffers_;
  std::vector<Log> logs_;
};

class OrderedScatters : public AsyncExecutable {
 public:
  OrderedScatters(Backend& backend, std::shared_ptr<const Kernel> kernel, uint32_t terms_in_round)
      : backend_(backend),
        kernel_(std::move(kernel)),
        plain_(std::static_pointer_cast<AsyncExecutable>(backend.Load(kernel_))),
        terms_in_round_(terms_in_round) {}

  LaunchReport Start(const Launch& launch, std::shared_ptr<PendingFaults>& faults) override {
    if (!launch.deterministic) return plain_->Start(launch, faults);
    const std::vector<uint32_t> slots = ConflictingSlots(*kernel_, launch.width, launch.arguments);
    if (slots.empty()) {
      Launch unordered = launch;
      unordered.deterministic = false;
      return plain_->Start(unordered, faults);
    }
    const LoggingCode* code = launch.width > kFewLanes ? CodeFor(slots) : nullptr;
    if (code == nullptr) return plain_->Start(launch, faults);
    Rounds rounds(backend_, *code, launch, terms_in_round_);
    if (!rounds.CanRun()) return plain_->Start(launch, faults);

    const LaunchReport report = rounds.Start(faults);
    try {
      rounds.Finish();
    } catch (...) {
      MarkTargetsLost(*kernel_, launch);
      throw;
    }
    return report;
  }

  std::string Source() const override { return plain_->Source(); }

 private:
  // Null if these slots cannot be logged.
  const LoggingCode* CodeFor(const std::vector<uint32_t>& slots) {
    const std::lock_guard lock(mutex_);
    auto found = codes_.find(slots);
    if (found == codes_.end()) {
      std::optional<LoggingKernel> logging = LogScatters(*kernel_, slots);
      auto code = logging ? std::make_unique<LoggingCode>(backend_, *std::move(logging)) : nullptr;
      found = codes_.emplace(slots, std::move(code)).first;
    }
    return found->second.get();
  }

  Backend& backend_;
  std::shared_ptr<const Kernel> kernel_;
  std::shared_ptr<AsyncExecutable> plain_;
  uint32_t terms_in_round_;
  std::mutex mutex_;
  std::map<std::vector<uint32_t>, std::unique_ptr<const LoggingCode>> codes_;
};

}  // namespace

std::shared_ptr<Executable> LoadInOrder(Backend& backend, std::shared_ptr<const Kernel> kernel,
                                        uint32_t terms_in_round) {
  if (backend.is_host() || !MayHaveConflicts(*kernel)) return backend.Load(std::move(kernel));
  return std::make_shared<OrderedScatters>(backend, std::move(kernel), terms_in_round);
}

}  // namespace tracejit::runtime
