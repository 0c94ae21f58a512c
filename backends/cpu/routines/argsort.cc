#include "backends/cpu/routines/argsort.h"

#include <algorithm>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <type_traits>
#include <utility>

#include "absl/functional/function_ref.h"
#include "backends/cpu/routines/work.h"
#include "backends/cpu/threads/thread_pool.h"
#include "ir/base/primitives.h"
#include "ir/base/routine.h"
#include "ir/base/type.h"

namespace tracejit::cpu::routines {
namespace {

// Lines from this length on use wide digits, and all threads if there are few of them.
constexpr size_t kLongLine = size_t{1} << 16;
constexpr int kNarrowDigit = 8;
constexpr int kWideDigit = 11;

// An unsigned integer that rises with `value`.
template <typename Key, typename T>
Key KeyOf(T value) {
  using Unsigned = primitives::Unsigned<T>;
  constexpr Unsigned kSign = Unsigned{1} << (8 * sizeof(T) - 1);
  const auto bits = std::bit_cast<Unsigned>(value);
  if constexpr (std::is_floating_point_v<T>) {
    const Key magnitude = bits & ~kSign;
    const Key negative = -(bits >> (8 * sizeof(T) - 1));
    return value != value ? ~Key{0} : kSign + ((magnitude ^ negative) - negative);
  } else {
    return static_cast<Unsigned>(std::is_signed_v<T> ? bits ^ kSign : bits);
  }
}

template <typename Key>
struct [[gnu::packed, gnu::aligned(4)]] Item {
  Key key;
  uint32_t position;
};

// Sorts lines of one length, one after the other, each with the help of `parts` threads.
template <typename Key>
class LineSorter {
 public:
  // Writes the keys of elements [begin, end) to the same places of `items`.
  using ReadKeys = void (*)(const void* line, size_t stride, size_t begin, size_t end, Key flip,
                            Item<Key>* items);

  LineSorter(const Work& work, ReadKeys read_keys, int parts)
      : work_(work),
        read_keys_(read_keys),
        length_(work.routine.length),
        stride_(work.routine.inner),
        parts_(parts),
        digit_bits_(length_ >= kLongLine / 8 ? kWideDigit : kNarrowDigit),
        items_(2 * length_),
        counts_(parts_ << digit_bits_),
        varying_(parts_) {}

  void Sort(size_t line) {
    const Routine& routine = work_.routine;
    const size_t start = line / stride_ * length_ * stride_ + line % stride_;
    const void* input =
        static_cast<const std::byte*>(work_.inputs[0]) + start * SizeOf(routine.type);
    uint32_t* output = static_cast<uint32_t*>(work_.output) + start;
    const Key flip = routine.reverse ? ~Key{0} : 0;
    if (length_ > kMaxRanked) return SortByDigits(input, flip, output);
    read_keys_(input, stride_, 0, length_, flip, items_.data());
    SortByRank(output);
  }

 private:
  static constexpr size_t kMaxRanked = sizeof(Key) == 4 ? 80 : 56;

  // Quadratic, but with no branch to mispredict.
  void SortByRank(uint32_t* output) const {
    const size_t length = length_;
    Key keys[kMaxRanked];
    for (size_t i = 0; i < length; ++i) keys[i] = items_.data()[i].key;
    for (size_t i = 0; i < length; ++i) {
      uint32_t rank = 0;
#pragma omp simd reduction(+ : rank)
      for (size_t j = 0; j < i; ++j) rank += keys[j] <= keys[i] ? 1 : 0;
#pragma omp simd reduction(+ : rank)
      for (size_t j = i + 1; j < length; ++j) rank += keys[j] < keys[i] ? 1 : 0;
      output[rank * stride_] = i;
    }
  }

  // A radix sort from the lowest digit, which skips the bits that all keys share.
  void SortByDigits(const void* input, Key flip, uint32_t* output) {
    Item<Key>* from = items_.data();
    Item<Key>* to = from + length_;
    Item<Key> first;
    read_keys_(input, stride_, 0, 1, flip, &first);
    ForEachPart([&](size_t part, size_t begin, size_t end) {
      read_keys_(input, stride_, begin, end, flip, from);
      Key varying = 0;
      for (size_t i = begin; i < end; ++i) varying |= from[i].key ^ first.key;
      varying_.data()[part] = varying;
    });
    Key varying = 0;
    for (size_t part = 0; part < parts_; ++part) varying |= varying_.data()[part];
    while (varying != 0) {
      const int shift = std::countr_zero(varying);
      varying &= ~(((Key{1} << digit_bits_) - 1) << shift);
      Distribute(from, to, shift);
      std::swap(from, to);
    }
    ForEachPart([&](size_t, size_t begin, size_t end) {
      for (size_t i = begin; i < end; ++i) output[i * stride_] = from[i].position;
    });
  }

  void Distribute(const Item<Key>* from, Item<Key>* to, int shift) {
    const size_t buckets = size_t{1} << digit_bits_;
    const auto digit = [shift, buckets](Item<Key> item) {
      return item.key >> shift & (buckets - 1);
    };
    ForEachPart([&](size_t part, size_t begin, size_t end) {
      uint32_t* counts = counts_.data() + part * buckets;
      std::fill_n(counts, buckets, 0);
      for (size_t i = begin; i < end; ++i) ++counts[digit(from[i])];
    });
    uint32_t total = 0;
    for (uint32_t* bucket = counts_.data(); bucket != counts_.data() + buckets; ++bucket) {
      total += std::exchange(*bucket, total);
      for (size_t part = 1; part < parts_; ++part) {
        total += std::exchange(bucket[part * buckets], total);
      }
    }
    ForEachPart([&](size_t part, size_t begin, size_t end) {
      uint32_t* next = counts_.data() + part * buckets;
      const auto own_digit = digit;  // A copy, which the stores cannot be feared to change.
      for (size_t i = begin; i < end; ++i) to[next[own_digit(from[i])]++] = from[i];
    });
  }

  void ForEachPart(absl::FunctionRef<void(size_t part, size_t begin, size_t end)> body) const {
    if (parts_ == 1) return body(0, 0, length_);
    work_.pool->ParallelFor(parts_, static_cast<int>(parts_), [&](size_t part, int) {
      body(part, length_ * part / parts_, length_ * (part + 1) / parts_);
    });
  }

  const Work& work_;
  ReadKeys read_keys_;
  size_t length_;
  size_t stride_;
  size_t parts_;
  int digit_bits_;
  Temporary<Item<Key>> items_;
  Temporary<uint32_t> counts_;
  Temporary<Key> varying_;
};

template <typename Key, typename T>
void ReadKeys(const void* line, size_t stride, size_t begin, size_t end, Key flip,
              Item<Key>* items) {
  for (size_t i = begin; i < end; ++i) {
    items[i] = {KeyOf<Key>(static_cast<const T*>(line)[i * stride]) ^ flip,
                static_cast<uint32_t>(i)};
  }
}

template <typename Key>
void SortLines(const Work& work, typename LineSorter<Key>::ReadKeys read_keys) {
  const size_t length = work.routine.length;
  const size_t lines = size_t{work.routine.outer} * work.routine.inner;
  const auto sort = [&](size_t begin, size_t end, int parts) {
    LineSorter<Key> sorter(work, read_keys, parts);
    for (size_t line = begin; line < end; ++line) sorter.Sort(line);
  };
  const size_t threads = work.pool->thread_count();
  if (length >= kLongLine && lines < 2 * threads) {
    return sort(0, lines, static_cast<int>(std::min(threads, 2 * length / kLongLine)));
  }
  Ranges(*work.pool, lines, 10 * length).Run([&](size_t begin, size_t end, int) {
    sort(begin, end, 1);
  });
}

}  // namespace

void Argsort(const Work& work) {
  primitives::Dispatch(work.routine.type, [&]<typename T>(T) {
    using Key = std::conditional_t<sizeof(T) == 8, uint64_t, uint32_t>;
    SortLines<Key>(work, &ReadKeys<Key, T>);
  });
}

}  // namespace tracejit::cpu::routines
