#include "backends/probe.h"

#include <algorithm>
#include <atomic>
#include <new>
#include <thread>

namespace tracejit {
namespace {

// Keeps the words of two workers out of one cache line.
constexpr size_t kPaddingWords = 16;

}  // namespace

struct Probe::Row {
  std::atomic_ref<uint64_t> section() { return std::atomic_ref(words[kSectionWord]); }

  std::vector<uint64_t> words;
  bool is_busy = false;
};

Probe::Probe(size_t sections) : samples_(sections) { rows_.push_back(NewRow()); }

Probe::~Probe() = default;

std::unique_ptr<Probe::Row> Probe::NewRow() const {
  return std::make_unique<Row>(std::vector<uint64_t>(LanesWord(samples_.size()) + kPaddingWords));
}

void Probe::Visit::Begin() noexcept {
  for (;; std::this_thread::yield()) {
    const std::lock_guard lock(probe_->mutex_);
    std::vector<std::unique_ptr<Row>>& rows = probe_->rows_;
    const auto idle = std::ranges::find(rows, false, &Row::is_busy);
    try {
      row_ = idle != rows.end() ? idle->get() : rows.emplace_back(probe_->NewRow()).get();
    } catch (const std::bad_alloc&) {
      continue;  // Another worker will give its row back.
    }
    row_->is_busy = true;
    row_->section().store(0, std::memory_order_relaxed);
    words_ = row_->words.data();
    return;
  }
}

void Probe::Visit::End() noexcept {
  const std::lock_guard lock(probe_->mutex_);
  row_->is_busy = false;
}

bool Probe::Sample() {
  const std::lock_guard lock(mutex_);
  const auto busy = static_cast<double>(std::ranges::count(rows_, true, &Row::is_busy));
  for (const std::unique_ptr<Row>& row : rows_) {
    if (row->is_busy) samples_[row->section().load(std::memory_order_relaxed)] += 1 / busy;
  }
  return busy != 0;
}

std::vector<Probe::Counts> Probe::Read() const {
  const std::lock_guard lock(mutex_);
  std::vector<Counts> counts(samples_.size());
  for (size_t section = 0; section < counts.size(); ++section) {
    counts[section].samples = samples_[section];
    for (const std::unique_ptr<Row>& row : rows_) {
      counts[section].lanes += row->words[LanesWord(section)];
      counts[section].active_lanes += row->words[ActiveWord(section)];
    }
  }
  return counts;
}

}  // namespace tracejit
