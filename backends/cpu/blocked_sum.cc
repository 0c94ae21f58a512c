// The problem: a float that takes n terms one by one is off by up to n roundings, and stops growing
// at 2^24 terms. Which elements of a target take many is not known before the kernel has run.
//
// The method: about every 512th scatter is sampled. Each of its elements that has grown much larger
// than its term moves to a table of Float64 totals. Every term has the same chance to end a block,
// so blocks are short wherever the terms go, and the cost is a small share of that of the updates.
// The intervals are random, since indices are often periodic.
//
// Rejected: a Float64 copy of the target, or emptying the whole target now and then, costs time for
// each element, however few are written. Compensating each addition doubles the cost of an update.
//
// An ordered call gives the bits of a loop over the lanes for as long as that is accurate. A sum of
// n terms that cancel grows as sqrt(n), and its error is already that of a blocked sum. So nothing
// is moved until the samples show that the terms push their sums one way.

#include "backends/cpu/blocked_sum.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <limits>
#include <new>
#include <utility>

namespace tracejit::cpu {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;

// In scatters: the mean between two samples, and the same at first and while watching for drift.
constexpr uint32_t kInterval = 512;
constexpr uint32_t kShortInterval = 64;
static_assert(std::min(kInterval / (TermSampler::kLanes - 1), kShortInterval) / 2 >=
              BlockedSum::kShortestInterval);
// A mean of this many standard errors is no accident.
constexpr double kClearTrend = 5;

void Ignore(TermSampler* sampler, void*, const uint32_t*, const void*, uint32_t,
            uint32_t) noexcept {
  sampler->countdown = std::numeric_limits<int32_t>::max();
}

// The sum in `element` if it is large beside `term`, and otherwise zero.
template <typename T>
double LargeSum(T& element, double term) {
  const double sum = std::atomic_ref<T>(element).load(kRelaxed);
  return BlockedSum::IsLarge(sum, term) ? sum : 0;
}

template <typename T>
void AddTotals(const absl::flat_hash_map<uint32_t, double>& totals, T* elements) {
  for (const auto& [index, total] : totals) {
    elements[index] = static_cast<T>(elements[index] + total);
  }
}

}  // namespace

void BlockedSum::Trend::Add(double x) {
  sum += x;
  squares += x * x;
}

bool BlockedSum::Trend::IsClear() const { return sum * sum > kClearTrend * kClearTrend * squares; }

BlockedSum::BlockedSum(const BufferUse& use, bool shared, bool ordered)
    : TermSampler{.countdown = kShortInterval * kLanes,
                  .take = use.access != BufferUse::Access::kCombine ? &Ignore
                          : use.type == Type::kFloat32              ? &Take<float>
                                                                    : &Take<double>},
      type_(use.type),
      shared_(shared),
      moves_(!ordered) {}

template <typename T>
void BlockedSum::Take(TermSampler* sampler, void* elements, const uint32_t* indices,
                      const void* values, uint32_t mask, uint32_t lanes) noexcept {
  auto& self = static_cast<BlockedSum&>(*sampler);
  for (; mask != 0; mask &= mask - 1) {
    const int lane = std::countr_zero(mask);
    const T value = static_cast<const T*>(values)[lane];
    if (value == 0) continue;
    self.terms_[self.term_count_++] = {indices[lane], value,
                                       static_cast<T*>(elements) + indices[lane]};
  }
  // The countdown stays negative, so the other half comes next. All hosts thus see the same sample.
  if (lanes == kLanes / 2 && !std::exchange(self.has_half_, true)) return;
  self.EndSample<T>();
}

template <typename T>
void BlockedSum::TakeRecorded(const uint32_t* indices, const T* values, T* sums,
                              uint32_t count) noexcept {
  for (uint32_t i = 0; i < count; ++i) {
    if (values[i] != 0) terms_[term_count_++] = {indices[i], values[i], sums + i};
  }
  EndSample<T>();
}

template <typename T>
void BlockedSum::EndSample() {
  if (!moves_) WatchForDrift<T>();
  if (moves_) MoveLargeSums<T>();
  countdown = NextCountdown();
  has_half_ = false;
  term_count_ = 0;
}

// Signs alone miss terms such as 1, -0.1, 1, ..., and sizes alone miss small terms among large
// ones.
template <typename T>
void BlockedSum::WatchForDrift() {
  double largest = 0;
  for (uint32_t i = 0; i < term_count_; ++i) largest = std::max(largest, std::abs(terms_[i].value));
  for (uint32_t i = 0; i < term_count_; ++i) {
    const auto [index, value, element] = terms_[i];
    const double sum = LargeSum(*static_cast<T*>(element), value);
    if (sum == 0) continue;
    const double growth = sum > 0 ? value : -value;
    signs_.Add(std::copysign(1.0, growth));
    sizes_.Add(growth / largest);
  }
  moves_ = signs_.IsClear() || sizes_.IsClear();
}

template <typename T>
void BlockedSum::MoveLargeSums() try {
  // Only negative zero leaves every float as it is.
  constexpr T kNeutral = -0.0;
  for (uint32_t i = 0; i < term_count_; ++i) {
    const auto [index, value, address] = terms_[i];
    T& element = *static_cast<T*>(address);
    if (LargeSum(element, value) == 0) continue;
    double& total = totals_[index];
    total += shared_ ? std::atomic_ref<T>(element).exchange(kNeutral, kRelaxed)
                     : std::exchange(element, kNeutral);
  }
} catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the sums stay where they are.
}

// Lanes that share an element fill its block that much sooner.
int32_t BlockedSum::NextCountdown() {
  constexpr uint32_t kGoldenRatio = 0x9e3779b9;
  std::array<uint8_t, 256> counts = {};
  // Two of them often meet by chance, here or in their hash.
  uint32_t most = 2;
  for (uint32_t i = 0; i < term_count_; ++i) {
    most = std::max<uint32_t>(most, ++counts[terms_[i].index * kGoldenRatio >> 24]);
  }
  const uint32_t mean = std::min(kInterval / (most - 1), moves_ ? kInterval : kShortInterval);
  return static_cast<int32_t>((mean / 2 + static_cast<uint32_t>(random_()) % mean) * kLanes);
}

template void BlockedSum::TakeRecorded(const uint32_t*, const float*, float*, uint32_t) noexcept;
template void BlockedSum::TakeRecorded(const uint32_t*, const double*, double*, uint32_t) noexcept;

BlockedSum BlockedSum::WithoutTotals() const {
  BlockedSum copy({type_, BufferUse::Access::kCombine, ReduceOp::kAdd}, shared_, !moves_);
  copy.countdown = countdown;
  copy.signs_ = signs_;
  copy.sizes_ = sizes_;
  copy.random_ = random_;
  return copy;
}

void BlockedSum::AddTotalsTo(void* elements) const {
  if (type_ == Type::kFloat32) return AddTotals(totals_, static_cast<float*>(elements));
  AddTotals(totals_, static_cast<double*>(elements));
}

}  // namespace tracejit::cpu
