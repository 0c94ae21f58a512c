// A set of indices that are taken largest first.
//
// Operands come before their users, so a search from users to operands then reads memory in one
// direction, which the processor prefetches. Depth first, each step of a large graph is a miss.

#ifndef IR_SCHEDULE_WORKLIST_H_
#define IR_SCHEDULE_WORKLIST_H_

#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace tracejit::schedule {

class Worklist {
 public:
  // For the indices below `size`.
  explicit Worklist(size_t size) {
    do {
      size = size / kBits + 1;
      levels_.emplace_back(size);
    } while (size > 1);
  }

  bool empty() const { return levels_.back()[0] == 0; }

  // Does nothing if the index is waiting already.
  void Add(uint32_t index) {
    for (std::vector<uint64_t>& words : levels_) {
      const uint64_t before = words[index / kBits];
      words[index / kBits] = before | uint64_t{1} << index % kBits;
      if (before != 0) return;
      index /= kBits;
    }
  }

  uint32_t TakeLargest() {
    uint32_t largest = 0;
    for (size_t level = levels_.size(); level-- > 0;) {
      largest = largest * kBits + std::bit_width(levels_[level][largest]) - 1;
    }
    uint32_t index = largest;
    for (std::vector<uint64_t>& words : levels_) {
      uint64_t& word = words[index / kBits];
      word ^= uint64_t{1} << index % kBits;
      if (word != 0) break;
      index /= kBits;
    }
    return largest;
  }

 private:
  static constexpr uint32_t kBits = 64;

  // The first level has a bit for each index. Each further one says which words below are not zero.
  std::vector<std::vector<uint64_t>> levels_;
};

}  // namespace tracejit::schedule

#endif  // IR_SCHEDULE_WORKLIST_H_
