#include "backends/runtime/wide_sums.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "backends/async.h"
#include "backends/runtime/faults.h"
#include "backends/runtime/ordered_scatters.h"
#include "ir/base/scalar.h"
#include "ir/kernel/block_sums.h"
#include "ir/kernel/widen.h"

namespace tracejit::runtime {
namespace {

// Without a loop, Float32 is not widened for fewer terms than this, nor for targets with this many
// elements for each term.
constexpr uint64_t kFewTerms = 1 << 12;
constexpr uint64_t kSparse = 1 << 10;

// A kernel that adds to wider buffers in the place of some of another's, or besides them.
struct WideKernel {
  std::optional<Kernel> kernel;
  std::vector<uint32_t> targets;  // For each slot that it has more, that of the narrow buffer.
};

// What `widened` is, but with sums in blocks wherever they are possible, if anywhere.
std::optional<WideKernel> WithBlockSums(Kernel kernel, const Kernel& widened) {
  std::vector<uint32_t> slots;
  for (uint32_t slot = 0; slot < kernel.buffers.size(); ++slot) {
    if (kernel.buffers[slot].type == Type::kFloat32 && widened.buffers[slot].type == Type::kFloat64)
      slots.push_back(slot);
  }
  slots = SumInBlocks(kernel, std::move(slots));
  if (slots.empty()) return std::nullopt;
  return WideKernel{WidenSums(kernel, /*float32_too=*/true).value_or(kernel), std::move(slots)};
}

// One way to run the kernel.
class Variant {
 public:
  Variant(Backend& backend, const std::shared_ptr<const Kernel>& kernel, WideKernel wide)
      : backend_(backend), kernel_(kernel) {
    const size_t count = kernel->buffers.size();
    for (uint32_t slot = 0; wide.kernel && slot < wide.kernel->buffers.size(); ++slot) {
      const uint32_t target = slot < count ? slot : wide.targets[slot - count];
      const Type narrow = kernel->buffers[target].type;
      const Type type = wide.kernel->buffers[slot].type;
      if (type == narrow) continue;
      const auto same = std::ranges::find(sums_, narrow, &Sum::narrow);
      sums_.push_back({slot, target, narrow, type,
                       same != sums_.end() ? same->narrowing
                                           : backend.Load(std::make_shared<const Kernel>(
                                                 NarrowingKernel(narrow, type)))});
    }
    main_ = LoadInOrder(
        backend, wide.kernel ? std::make_shared<const Kernel>(*std::move(wide.kernel)) : kernel);
  }

  const Executable& main() const { return *main_; }

  // The elements of all targets that are widened.
  uint64_t ElementCount(const Launch& launch) const {
    uint64_t count = 0;
    for (const Sum& sum : sums_) count += sum.ElementCount(launch);
    return count;
  }

  // With `faults`, it does not wait.
  LaunchReport Run(const Launch& launch, std::shared_ptr<PendingFaults>* faults) const {
    std::vector<Buffer*> buffers(launch.buffers.begin(), launch.buffers.end());
    std::vector<BufferSetup> setups(launch.setups.begin(), launch.setups.end());
    std::vector<Ref<Buffer>> temporaries;
    temporaries.reserve(sums_.size());
    for (const Sum& sum : sums_) {
      temporaries.push_back(backend_.Allocate(sum.wide, sum.ElementCount(launch)));
      if (sum.slot == buffers.size()) buffers.emplace_back();
      buffers[sum.slot] = temporaries.back().get();
      // Only negative zero leaves every float as it is.
      setups.push_back({buffers[sum.slot], nullptr, sum.wide, FromDouble(sum.wide, -0.0)});
    }
    Launch wide = launch;
    wide.buffers = buffers;
    wide.setups = setups;
    const LaunchReport report = faults != nullptr
                                    ? static_cast<AsyncExecutable&>(*main_).Start(wide, *faults)
                                    : main_->Run(wide);
    AddToTargets(launch, wide);
    return report;
  }

 private:
  void AddToTargets(const Launch& launch, const Launch& wide) const try {
    for (const Sum& sum : sums_) {
      const std::array<Buffer*, 2> pair = {launch.buffers[sum.target], wide.buffers[sum.slot]};
      // It has no sites, so it does not wait either.
      sum.narrowing->Run({.width = sum.ElementCount(launch),
                          .buffers = pair,
                          .tier = launch.tier,
                          .interrupt = launch.interrupt});
    }
  } catch (...) {
    MarkTargetsLost(*kernel_, launch);
    throw;
  }

  struct Sum {
    uint32_t ElementCount(const Launch& launch) const {
      return static_cast<uint32_t>(launch.buffers[target]->size() / SizeOf(narrow));
    }

    uint32_t slot;
    uint32_t target;
    Type narrow;
    Type wide;
    std::shared_ptr<Executable> narrowing;
  };

  Backend& backend_;
  std::shared_ptr<const Kernel> kernel_;
  std::shared_ptr<Executable> main_;
  std::vector<Sum> sums_;
};

class WideSums : public AsyncExecutable {
 public:
  WideSums(const Kernel& kernel, Variant few_terms, std::optional<Variant> many_terms,
           std::optional<Variant> in_blocks)
      : few_terms_(std::move(few_terms)),
        many_terms_(std::move(many_terms)),
        in_blocks_(std::move(in_blocks)),
        has_loops_(Contains(kernel, Op::kRepeat)),
        terms_(std::ranges::count_if(kernel.code, [](const Instruction& in) {
          return in.op == Op::kScatter || in.op == Op::kCall;
        })) {}

  LaunchReport Run(const Launch& launch) override { return Choose(launch).Run(launch, nullptr); }
  LaunchReport Start(const Launch& launch, std::shared_ptr<PendingFaults>& faults) override {
    return Choose(launch).Run(launch, &faults);
  }
  std::string Source() const override { return few_terms_.main().Source(); }

 private:
  const Variant& Choose(const Launch& launch) const {
    if (!many_terms_) return few_terms_;
    const uint64_t terms = terms_ * launch.width;
    const bool are_many = terms >= std::max(kFewTerms, many_terms_->ElementCount(launch) / kSparse);
    if (!has_loops_ && !are_many) return few_terms_;
    return in_blocks_ && !launch.deterministic ? *in_blocks_ : *many_terms_;
  }

  Variant few_terms_;
  std::optional<Variant> many_terms_;
  std::optional<Variant> in_blocks_;  // For many terms too, in any order.
  bool has_loops_;
  uint64_t terms_;  // Of a lane, roughly.
};

}  // namespace

std::shared_ptr<Executable> LoadWithWideSums(Backend& backend,
                                             const std::shared_ptr<const Kernel>& kernel) {
  std::optional<Kernel> halves = WidenSums(*kernel, /*float32_too=*/false);
  std::optional<Variant> many_terms;
  std::optional<Variant> in_blocks;
  if (!backend.is_host()) {
    std::optional<Kernel> all = WidenSums(*kernel, /*float32_too=*/true);
    if (all != halves) {
      if (std::optional<WideKernel> blocks = WithBlockSums(*kernel, all.value_or(*kernel)))
        in_blocks.emplace(backend, kernel, *std::move(blocks));
      many_terms.emplace(backend, kernel, WideKernel{std::move(all)});
    }
  }
  if (!halves && !many_terms) return LoadInOrder(backend, kernel);
  return std::make_shared<WideSums>(*kernel, Variant(backend, kernel, {std::move(halves)}),
                                    std::move(many_terms), std::move(in_blocks));
}

}  // namespace tracejit::runtime
