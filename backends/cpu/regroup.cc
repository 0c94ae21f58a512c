#include "backends/cpu/regroup.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>

namespace tracejit::cpu {
namespace {

constexpr uint16_t kNoOrigin = 0xffff;
// In copies of an element: to list a lane, and to start on an array.
constexpr uint32_t kLaneCost = 3;
constexpr uint32_t kArrayCost = 6;

using Arrays = std::span<const FrameArray>;

Arrays Uniforms(const RegroupTable& table) {
  return {reinterpret_cast<const FrameArray*>(&table + 1), table.uniform_count};
}
Arrays Inputs(const RegroupTable& table) {
  return {Uniforms(table).data() + table.uniform_count, table.input_count};
}
Arrays Outputs(const RegroupTable& table) {
  return {Inputs(table).data() + table.input_count, table.output_count};
}

constexpr uint32_t LowBits(uint32_t count) { return static_cast<uint32_t>((1ULL << count) - 1); }

// Without the POPCNT instruction, which the build cannot assume, `std::popcount` is a call.
constexpr uint32_t CountMembers(uint32_t set) {
  const uint32_t pairs = set - ((set >> 1) & 0x55555555);
  const uint32_t nibbles = (pairs & 0x33333333) + ((pairs >> 2) & 0x33333333);
  return (((nibbles + (nibbles >> 4)) & 0x0f0f0f0f) * 0x01010101) >> 24;
}

// Removes the lowest member of a set, and gives it.
uint32_t TakeLowest(uint32_t& set) {
  const auto lowest = static_cast<uint32_t>(std::countr_zero(set));
  set &= set - 1;
  return lowest;
}

// Copies of elements between lanes, which are the same for many arrays.
class Moves {
 public:
  uint32_t size() const { return size_; }
  void Add(uint32_t from, uint32_t to) { moves_[size_++] = {from, to}; }

  void Apply(Arrays arrays, const std::byte* from, std::byte* to) const {
    if (size_ == 0) return;
    size_t i = 0;
    while (i < arrays.size()) {
      // Most elements are words, and a few arrays at once spare most of the loop's own work.
      const auto is_word = [&](size_t k) { return arrays[i + k].element_size == 4; };
      if (i + 4 <= arrays.size() && is_word(0) && is_word(1) && is_word(2) && is_word(3)) {
        Copy<4, 4>(&arrays[i], from, to);
        i += 4;
        continue;
      }
      switch (arrays[i].element_size) {
        case 1: Copy<1, 1>(&arrays[i], from, to); break;
        case 2: Copy<2, 1>(&arrays[i], from, to); break;
        case 4: Copy<4, 1>(&arrays[i], from, to); break;
        default: Copy<8, 1>(&arrays[i], from, to); break;
      }
      ++i;
    }
  }

 private:
  struct Move {
    uint32_t from;
    uint32_t to;
  };

  template <size_t kSize, size_t kArrays>
  void Copy(const FrameArray* arrays, const std::byte* from, std::byte* to) const {
    std::array<size_t, kArrays> offsets;
    for (size_t k = 0; k < kArrays; ++k) offsets[k] = arrays[k].offset;
    for (const Move move : std::span(moves_.data(), size_)) {
      const std::byte* source = from + move.from * kSize;
      std::byte* target = to + move.to * kSize;
#pragma GCC unroll 4
      for (const size_t offset : offsets) std::memcpy(target + offset, source + offset, kSize);
    }
  }

  uint32_t size_ = 0;
  std::array<Move, kMostGroupLanes> moves_;
};

uint64_t UniformOf(const std::byte* frame, FrameArray array, uint32_t packet) {
  const std::byte* element = frame + array.offset + size_t{packet} * array.element_size;
  switch (array.element_size) {
    case 1: return *reinterpret_cast<const uint8_t*>(element);
    case 2: return *reinterpret_cast<const uint16_t*>(element);
    case 4: return *reinterpret_cast<const uint32_t*>(element);
    default: return *reinterpret_cast<const uint64_t*>(element);
  }
}

bool AgreeOnUniforms(const RegroupTable& table, const std::byte* frame, uint32_t packets) {
  const uint32_t first = TakeLowest(packets);
  uint64_t differences = 0;
  for (uint32_t i = 0; i < table.uniform_count; ++i) {
    const auto value_in = [&](uint32_t packet) {
      const uint64_t bits = UniformOf(frame, Uniforms(table)[i], packet);
      return i < table.bool_count ? std::min<uint64_t>(bits, 1) : bits;
    };
    const uint64_t expected = value_in(first);
    for (uint32_t rest = packets; rest != 0;) differences |= expected ^ value_in(TakeLowest(rest));
  }
  return differences == 0;
}

// The last of the `needed` packets is filled up with inactive lanes, which have valid values.
uint32_t MoveToSpare(const RegroupTable& table, RegroupState& state, const uint32_t* masks,
                     uint32_t packets, uint32_t needed) {
  Moves moves;
  state.count = needed * table.packet;
  for (const uint32_t flip : {0U, LowBits(table.packet)}) {
    for (uint32_t rest = packets; rest != 0 && moves.size() < state.count;) {
      const uint32_t packet = TakeLowest(rest);
      for (uint32_t lanes = masks[packet] ^ flip; lanes != 0 && moves.size() < state.count;) {
        const uint32_t lane = packet * table.packet + TakeLowest(lanes);
        state.origins[moves.size()] = static_cast<uint16_t>(lane);
        moves.Add(lane, moves.size());
      }
    }
  }
  moves.Apply(Inputs(table), state.home, state.spare);
  Moves uniforms;
  for (uint32_t packet = 0; packet < needed; ++packet) {
    uniforms.Add(std::countr_zero(packets), packet);
  }
  uniforms.Apply(Uniforms(table), state.home, state.spare);
  state.frame = state.spare;
  return LowBits(needed);
}

// Empties the packets `dropped` into the inactive lanes of the packets `kept`.
void FillGaps(const RegroupTable& table, RegroupState& state, const uint32_t* masks, uint32_t kept,
              uint32_t dropped) {
  Moves finished;
  Moves moves;
  uint32_t gap_packet = 0;
  uint32_t gaps = 0;
  while (dropped != 0) {
    const uint32_t packet = TakeLowest(dropped);
    for (uint32_t lanes = masks[packet]; lanes != 0;) {
      while (gaps == 0) {
        gap_packet = TakeLowest(kept);
        gaps = masks[gap_packet] ^ LowBits(table.packet);
      }
      const uint32_t lane = packet * table.packet + TakeLowest(lanes);
      const uint32_t gap = gap_packet * table.packet + TakeLowest(gaps);
      finished.Add(gap, state.origins[gap]);
      moves.Add(lane, gap);
      state.origins[gap] = state.origins[lane];
      state.origins[lane] = kNoOrigin;
    }
  }
  finished.Apply(Outputs(table), state.spare, state.home);
  moves.Apply(Inputs(table), state.spare, state.spare);
}

}  // namespace

uint32_t RegroupLanes(const RegroupTable* table, RegroupState* state, uint32_t packets) noexcept {
  const auto* masks = reinterpret_cast<const uint32_t*>(state->frame + table->masks);
  uint32_t active = 0;
  for (uint32_t rest = packets; rest != 0;) active += CountMembers(masks[TakeLowest(rest)]);
  const uint32_t needed = (active + table->packet - 1) >> std::countr_zero(table->packet);
  const uint32_t saved = CountMembers(packets) - needed;
  if (saved == 0) return packets;

  const uint32_t arrays = table->input_count + table->output_count;
  const auto pays = [&](uint32_t moved) {
    const uint64_t cost = uint64_t{moved} * (arrays + kLaneCost) + uint64_t{arrays} * kArrayCost +
                          uint64_t{table->uniform_count} * (needed + saved + kArrayCost);
    return uint64_t{saved} * table->gain > cost && AgreeOnUniforms(*table, state->frame, packets);
  };
  if (state->frame == state->home) {
    if (!pays(needed * table->packet)) return packets;
    return MoveToSpare(*table, *state, masks, packets, needed);
  }

  uint32_t dropped = packets;
  for (uint32_t i = 0; i < needed; ++i) TakeLowest(dropped);
  uint32_t moved = 0;
  for (uint32_t rest = dropped; rest != 0;) moved += CountMembers(masks[TakeLowest(rest)]);
  if (!pays(moved)) return packets;
  FillGaps(*table, *state, masks, packets & ~dropped, dropped);
  return packets & ~dropped;
}

void RestoreLanes(const RegroupTable* table, RegroupState* state) noexcept {
  Moves moves;
  for (uint32_t lane = 0; lane < state->count; ++lane) {
    if (state->origins[lane] != kNoOrigin) moves.Add(lane, state->origins[lane]);
  }
  moves.Apply(Outputs(*table), state->spare, state->home);
}

}  // namespace tracejit::cpu
