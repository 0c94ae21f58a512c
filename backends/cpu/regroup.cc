#include "backends/cpu/regroup.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>

#include "backends/cpu/simd/instruction_set.h"

namespace tracejit::cpu {
namespace {

// In copies of an element: to move an octet of one array, to list an octet, and to start on a
// uniform.
constexpr uint32_t kMoveCost = 2;
constexpr uint32_t kOctetCost = 16;
constexpr uint32_t kUniformCost = 6;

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

std::span<const Octet> Octets(const RegroupState& state) {
  return {state.octets.data(), state.octet_count};
}

const LanePacking& Packing() {
  static const LanePacking& loops = TableFor<LanePacking>(HostInstructionSet());
  return loops;
}

constexpr uint32_t LowBits(uint32_t count) { return static_cast<uint32_t>((1ULL << count) - 1); }

// Without the POPCNT instruction, which the build cannot assume, `std::popcount` is a call.
constexpr std::array<uint8_t, 256> kMemberCounts = [] {
  std::array<uint8_t, 256> counts = {};
  for (uint32_t set = 0; set < counts.size(); ++set) counts[set] = std::popcount(set);
  return counts;
}();

uint32_t CountMembers(uint32_t set) {
  const auto bytes = std::bit_cast<std::array<uint8_t, 4>>(set);
  return kMemberCounts[bytes[0]] + kMemberCounts[bytes[1]] + kMemberCounts[bytes[2]] +
         kMemberCounts[bytes[3]];
}

// Removes the lowest member of a set, and gives it.
uint32_t TakeLowest(uint32_t& set) {
  const auto lowest = static_cast<uint32_t>(std::countr_zero(set));
  set &= set - 1;
  return lowest;
}

// Spreads the low `bits` over the members of `set`, as the PDEP instruction does.
uint8_t Deposit(uint32_t bits, uint8_t set) {
  static constexpr auto kOfFour = [] {
    std::array<std::array<uint8_t, 16>, 16> table = {};
    for (uint32_t i = 0; i < 256; ++i) {
      for (uint32_t rest = i / 16, wanted = i % 16; rest != 0; rest &= rest - 1, wanted >>= 1) {
        table[i / 16][i % 16] |= (wanted & 1) * (rest & -rest);
      }
    }
    return table;
  }();
  return kOfFour[set % 16][bits % 16] | kOfFour[set / 16][(bits >> kMemberCounts[set % 16]) % 16]
                                            << 4;
}

// Calls `use` with the elements of an array.
template <typename Use>
void WithElements(std::byte* frame, FrameArray array, Use use) {
  std::byte* elements = frame + array.offset;
  switch (array.element_size) {
    case 1: return use(reinterpret_cast<uint8_t*>(elements));
    case 2: return use(reinterpret_cast<uint16_t*>(elements));
    case 4: return use(reinterpret_cast<uint32_t*>(elements));
    default: return use(reinterpret_cast<uint64_t*>(elements));
  }
}

bool AgreeOnUniforms(const RegroupTable& table, std::byte* frame, uint32_t packets) {
  const uint32_t first = TakeLowest(packets);
  bool agree = true;
  for (uint32_t i = 0; i < table.uniform_count; ++i) {
    WithElements(frame, Uniforms(table)[i], [&](const auto* values) {
      for (uint32_t rest = packets; rest != 0;) {
        const auto value = values[TakeLowest(rest)];
        agree &=
            i < table.bool_count ? (value == 0) == (values[first] == 0) : value == values[first];
      }
    });
  }
  return agree;
}

// A bit for each lane of a group, and room to write the last mask as a word.
using LaneSet = std::array<uint8_t, kMostGroupLanes / 8 + sizeof(uint32_t)>;

// The active lanes, and `fillers` inactive ones, which have valid values.
LaneSet ChooseLanes(const RegroupTable& table, const uint32_t* masks, uint32_t packets,
                    uint32_t fillers) {
  LaneSet lanes = {};
  while (packets != 0) {
    const uint32_t packet = TakeLowest(packets);
    uint32_t mask = masks[packet];
    for (; fillers != 0 && mask != LowBits(table.packet); --fillers) mask |= mask + 1;
    std::memcpy(&lanes[packet * table.packet / 8], &mask, sizeof(mask));
  }
  return lanes;
}

// Gives the number of octets that have any of `lanes`, which are all below `end`.
uint32_t ListOctets(const LaneSet& lanes, uint32_t end, Octet* octets) {
  uint32_t count = 0;
  uint32_t spare = 0;
  for (uint32_t home = 0; home < end; home += 8) {
    const uint8_t chosen = lanes[home / 8];
    octets[count] = {home, spare, chosen};
    count += chosen != 0 ? 1 : 0;
    spare += kMemberCounts[chosen];
  }
  return count;
}

// Restores the outputs of the spare frame's lanes that are not `kept`, and forgets those lanes.
void Retire(const RegroupTable& table, RegroupState& state, const LaneSet& kept) {
  std::array<Octet, kMostGroupLanes / 8> finished;
  uint32_t finished_count = 0;
  uint32_t count = 0;
  uint32_t spare = 0;
  for (const Octet octet : Octets(state)) {
    uint16_t bits = 0;
    std::memcpy(&bits, &kept[octet.spare / 8], sizeof(bits));
    const uint8_t chosen = Deposit(bits >> octet.spare % 8, octet.chosen);
    finished[finished_count] = octet;
    finished_count += chosen != octet.chosen ? 1 : 0;
    state.octets[count] = {octet.home, spare, chosen};
    count += chosen != 0 ? 1 : 0;
    spare += kMemberCounts[chosen];
  }
  state.octet_count = count;
  Packing().unpack({finished.data(), finished_count}, Outputs(table), state.home, state.spare);
}

// Packs `lanes`, which are in `packets`, into the first `needed` packets of the spare frame.
void Pack(const RegroupTable& table, RegroupState& state, const LaneSet& lanes, uint32_t packets,
          uint32_t needed) {
  std::array<Octet, kMostGroupLanes / 8> within_spare;
  const bool is_first = state.frame == state.home;
  Octet* octets = is_first ? state.octets.data() : within_spare.data();
  const uint32_t count = ListOctets(lanes, std::bit_width(packets) * table.packet, octets);
  if (is_first) {
    state.octet_count = count;
  } else {
    Retire(table, state, lanes);
  }
  Packing().pack({octets, count}, Inputs(table), state.frame, state.spare);
  for (const FrameArray uniform : Uniforms(table)) {
    WithElements(state.frame, uniform, [&]<typename T>(const T* values) {
      const T value = values[std::countr_zero(packets)];
      std::fill_n(reinterpret_cast<T*>(state.spare + uniform.offset), needed, value);
    });
  }
  state.frame = state.spare;
}

}  // namespace

uint32_t RegroupLanes(const RegroupTable* table, RegroupState* state, uint32_t packets) noexcept {
  const auto* masks = reinterpret_cast<const uint32_t*>(state->frame + table->masks);
  uint32_t active = 0;
  for (uint32_t rest = packets; rest != 0;) active += CountMembers(masks[TakeLowest(rest)]);
  const uint32_t needed = (active + table->packet - 1) >> std::countr_zero(table->packet);
  const uint32_t saved = CountMembers(packets) - needed;
  if (saved == 0) return packets;

  const uint64_t octets =
      std::min(active + table->packet / 8, (needed + saved) * table->packet / 8);
  const uint64_t arrays = table->input_count + table->output_count;
  const uint64_t cost = octets * (arrays * kMoveCost + kOctetCost) +
                        uint64_t{table->uniform_count} * (needed + saved + kUniformCost);
  if (uint64_t{saved} * table->gain <= cost || !AgreeOnUniforms(*table, state->frame, packets)) {
    return packets;
  }
  const uint32_t fillers = needed * table->packet - active;
  Pack(*table, *state, ChooseLanes(*table, masks, packets, fillers), packets, needed);
  return LowBits(needed);
}

void RestoreLanes(const RegroupTable* table, RegroupState* state) noexcept {
  Packing().unpack(Octets(*state), Outputs(*table), state->home, state->spare);
}

}  // namespace tracejit::cpu
