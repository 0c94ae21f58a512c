// Packs chosen lanes of arrays together, and puts them back, eight at a time. Get the loops with
// TableFor<LanePacking>().

#ifndef BACKENDS_CPU_LANE_PACKING_H_
#define BACKENDS_CPU_LANE_PACKING_H_

#include <cstddef>
#include <cstdint>
#include <span>

namespace tracejit::cpu {

// An array in a frame, with an element for each lane of the group or for each packet.
struct FrameArray {
  uint32_t offset;
  uint32_t element_size;
};

// Some of eight neighbouring lanes of the home frame. In the spare frame they follow each other.
struct Octet {
  uint32_t home;    // The first of the eight.
  uint32_t spare;   // Where the first chosen one is.
  uint32_t chosen;  // A bit for each.
};

// Both touch eight lanes from each `spare` on, so the octets must be sorted by `spare`. `pack` also
// works within one frame.
struct LanePacking {
  using Loop = void (*)(std::span<const Octet> octets, std::span<const FrameArray> arrays,
                        std::byte* home, std::byte* spare);

  Loop pack;
  Loop unpack;  // The lanes that are not chosen keep their values.
};

}  // namespace tracejit::cpu

#endif  // BACKENDS_CPU_LANE_PACKING_H_
