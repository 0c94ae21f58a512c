// Moves the active lanes of a group of packets together, so that fewer packets run a block.
//
// Compiled code calls this at a kIf or a kBreakUnless (backends/cpu/compiler/regrouping.h). The
// first time that it pays, it packs what the block reads into a spare frame, and in a loop it packs
// that frame again as lanes finish. What the block wrote goes back to where each lane came from.
// Lanes keep their order, so they move eight at a time.

#ifndef BACKENDS_CPU_REGROUP_H_
#define BACKENDS_CPU_REGROUP_H_

#include <array>
#include <cstddef>
#include <cstdint>

#include "backends/cpu/lane_packing.h"

namespace tracejit::cpu {

// A set of packets has a bit for each.
inline constexpr uint32_t kMostGroupPackets = 32;
inline constexpr uint32_t kMostGroupLanes = 512;

// In memory it is followed by the FrameArrays of its uniforms, its inputs and its outputs.
struct RegroupTable {
  uint32_t packet;  // Its number of lanes: 8, 16 or 32.
  // The offset of a 32-bit word for each packet, with a bit for each of its active lanes.
  uint32_t masks;
  // What it saves to run one packet less, in copies of an element.
  uint32_t gain;
  // Lanes may change packets only if those agree on each of the uniforms. The first of these are
  // Bools, for which all words but zero are the same.
  uint32_t uniform_count;
  uint32_t bool_count;
  uint32_t input_count;
  uint32_t output_count;
};

// Of one visit to a block. The code sets the three frames on entry, `frame` to `home`.
struct RegroupState {
  std::byte* home;
  std::byte* spare;
  std::byte* frame;  // The one that has the lanes now.
  // The lanes that the spare frame has.
  uint32_t octet_count;
  std::array<Octet, kMostGroupLanes / 8> octets;
};

// Of `packets`, which all have active lanes, gives those that are to run on `state->frame`.
uint32_t RegroupLanes(const RegroupTable* table, RegroupState* state, uint32_t packets) noexcept;
// Only if the lanes are in the spare frame.
void RestoreLanes(const RegroupTable* table, RegroupState* state) noexcept;

// What compiled code calls them.
inline constexpr char kRegroupName[] = "regroup_lanes";
inline constexpr char kRestoreName[] = "restore_lanes";

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_REGROUP_H_
