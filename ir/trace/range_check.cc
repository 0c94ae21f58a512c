#include "ir/trace/range_check.h"

#include <atomic>
#include <limits>
#include <mutex>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_cat.h"
#include "ir/base/error.h"
#include "ir/base/flags.h"
#include "ir/base/short_lock.h"
#include "ir/registry/graph.h"
#include "ir/trace/builder.h"
#include "ir/trace/stencil.h"

namespace tracejit::trace {
namespace {

std::atomic<LocationProvider> location_provider = nullptr;

// A location holds the Caller, above the number of the place in the source.
constexpr int kCallerShift = 28;

// Number 0 is no location. The table is as large as the user's source code, and never shrinks.
struct Locations {
  std::vector<std::string> texts = {""};
  absl::flat_hash_map<std::string, uint64_t> numbers;
};
constinit ShortLock locations_lock;

Locations& GetLocations() {
  static auto* locations = new Locations;
  return *locations;
}

uint64_t CurrentLocation() {
  const LocationProvider provider = location_provider.load();
  if (provider == nullptr || !HasFlag(Flag::kDebug)) return 0;
  const std::string text = provider();
  const std::lock_guard lock(locations_lock);
  Locations& locations = GetLocations();
  const auto [entry, is_new] = locations.numbers.try_emplace(text, locations.texts.size());
  if (is_new) locations.texts.push_back(text);
  return entry->second;
}

bool IsAlwaysBelow(const Var& index, uint32_t size) {
  // Every width that is free to change is at least 2.
  if (index.is_literal()) return index.literal() < (index.literal() < 2 ? size : PinWidth(size));
  {
    const Graph graph;
    if (index.node()->op != Op::kLane) return false;
  }
  return index.free_width() == size ||
         (index.free_width() < size && index.width() < PinWidth(size));
}

std::string NameOf(Access access, Caller caller) {
  switch (caller) {
    case Caller::kSubscript:
      return access == Access::kScatter ? "tracejit: array[index] = value"
                                        : "tracejit: array[index]";
    case Caller::kScatterAdd: return "tracejit.scatter_add()";
    case Caller::kScatterReduce: return "tracejit.scatter_reduce()";
    case Caller::kScatterInc: return "tracejit.scatter_inc()";
    case Caller::kScatterExch: return "tracejit.scatter_exch()";
    case Caller::kScatterCas: return "tracejit.scatter_cas()";
    case Caller::kPlain: break;
  }
  constexpr const char* kCalls[] = {"gather", "scatter", "switch", "Local.read", "Local.write"};
  return absl::StrCat("tracejit.", kCalls[static_cast<int>(access)], "()");
}

}  // namespace

Var ToIndex(const Var& index) {
  if (index.type() == Type::kUInt32) return index;
  if (!IsInteger(index.type())) {
    Fail(ErrorKind::kType, "tracejit: an index must be an integer, not ", Name(index.type()), ".");
  }
  if (SizeOf(index.type()) < 8) return Cast(index, Type::kUInt32);
  const Var largest = Literal(index.backend(), Type::kUInt64, std::numeric_limits<uint32_t>::max());
  return Cast(Apply(Op::kMin, Cast(index, Type::kUInt64), largest), Type::kUInt32);
}

Var CheckRange(Access access, const Var& index, Extent size, const Var& mask, Caller caller) {
  if (mask.Is(0) || IsAlwaysBelow(index, size.count()) || IsKnownBelow(index, mask, size.count()))
    return mask;
  const Var limit = WidthArgument(index.backend(), size);
  if (!HasFlag(Flag::kRangeChecks)) return Apply(Op::kAnd, mask, Apply(Op::kLt, index, limit));

  const uint64_t location = CurrentLocation() | (static_cast<uint64_t>(caller) << kCallerShift);
  if (index.is_literal() && mask.is_literal() && index.free_width() != 0 &&
      mask.free_width() != 0) {
    Fail(ErrorKind::kIndex,
         DescribeFault(access, static_cast<uint32_t>(index.literal()), size.count(), location));
  }
  return RecordCheck(access, index, limit, mask, location);
}

Var RecordCheck(Access access, const Var& index, const Var& size, const Var& mask,
                uint64_t location) {
  NodeSpec spec =
      LaneSpec(access == Access::kScatter ? "scatter" : "gather", {&index, &size, &mask});
  spec.op = Op::kCheck;
  spec.mode = static_cast<uint8_t>(access);
  spec.bits = location;
  return Graph().FindOrAdd(spec, {index.node(), size.node(), mask.node()});
}

std::string DescribeFault(Access access, uint32_t index, uint32_t size, uint64_t location) {
  const auto caller = static_cast<Caller>(location >> kCallerShift);
  location &= (uint64_t{1} << kCallerShift) - 1;
  std::string message = NameOf(access, caller);
  if (location != 0) {
    const std::lock_guard lock(locations_lock);
    absl::StrAppend(&message, " at ", GetLocations().texts[location]);
  }
  absl::StrAppend(&message, ": index ", index);
  if (const auto as_signed = static_cast<int32_t>(index); as_signed < 0) {
    absl::StrAppend(&message, " (", as_signed, " if signed)");
  }
  if (caller == Caller::kSubscript) {
    return absl::StrCat(message, " is out of range for an axis of size ", size,
                        ". Clip the index.");
  }
  if (access == Access::kSwitch) {
    return absl::StrCat(message, " is out of range for ", size,
                        " targets. Clip the index, or mask the lane with `active=`.");
  }
  return absl::StrCat(message, " is out of range for an array of size ", size,
                      ". Clip the index, or mask the lane with `active=`.");
}

void SetLocationProvider(LocationProvider provider) { location_provider.store(provider); }

}  // namespace tracejit::trace
