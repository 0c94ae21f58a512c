#include "ir/transform/lift.h"

#include <algorithm>
#include <mutex>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "ir/base/short_lock.h"

namespace tracejit::transform {
namespace {

// As for the literals of kernels, in backends/runtime/plan_cache.cc.
constexpr size_t kMostVariants = 3;
constexpr size_t kMostRememberedBytes = size_t{4} << 20;
constexpr size_t kEntryBytes = 128;

constinit ShortLock history_lock;
const bool kForkSafe = HoldAcrossFork<history_lock>();

// The first sets of constants of each body, by its hash. A collision would only cost some speed.
struct History {
  absl::flat_hash_map<std::pair<size_t, size_t>, std::vector<std::vector<Bits>>> variants;
  size_t bytes = 0;
};

}  // namespace

std::vector<LiftedLiteral> LiftLiterals(FunctionCode& code,
                                        absl::Span<const std::vector<Bits>> variants) {
  Program& body = code.body;
  const size_t first = std::ranges::count_if(body.steps, [](const Step& step) {
    return step.op == Op::kParameter && step.home == kNoStep;
  });
  std::vector<LiftedLiteral> lifted;
  absl::flat_hash_map<std::pair<Type, std::vector<Bits>>, StepId> parameters;
  for (StepId id = 0; id < body.size(); ++id) {
    Step& step = body.steps[id];
    const auto differs = [&](const std::vector<Bits>& variant) {
      return variant[step.index] != variants[0][step.index];
    };
    if (step.op != Op::kLiteral || std::ranges::none_of(variants, differs)) continue;
    LiftedLiteral literal = {step.type, {}};
    for (const std::vector<Bits>& variant : variants) literal.values.push_back(variant[step.index]);
    code.constants[step.index] = 0;
    const auto [entry, is_new] = parameters.try_emplace(std::pair(step.type, literal.values), id);
    if (is_new) {
      step.op = Op::kParameter;
      step.index = static_cast<uint32_t>(first + lifted.size());
      lifted.push_back(std::move(literal));
      continue;
    }
    step = {.op = Op::kCopy,
            .type = step.type,
            .first_operand = static_cast<uint32_t>(body.operand_lists.size()),
            .operand_count = 1};
    body.operand_lists.push_back(entry->second);
  }
  return lifted;
}

std::vector<LiftedLiteral> LiftChangingLiterals(FunctionCode& code) {
  static auto* const kHistory = new History;
  const std::pair key(HashOf(code.body), code.constants.size());
  std::vector<std::vector<Bits>> variants;
  {
    const std::lock_guard lock(history_lock);
    if (kHistory->bytes > kMostRememberedBytes) *kHistory = {};
    std::vector<std::vector<Bits>>& known = kHistory->variants[key];
    if (std::ranges::find(known, code.constants) != known.end()) return {};
    if (known.size() < kMostVariants) {
      known.push_back(code.constants);
      kHistory->bytes += code.constants.size() * sizeof(Bits) + kEntryBytes;
      return {};
    }
    variants = known;
  }
  variants.push_back(code.constants);
  return LiftLiterals(code, variants);
}

}  // namespace tracejit::transform
