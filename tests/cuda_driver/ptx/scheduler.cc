// The lanes of a warp that are furthest behind run first, together, which reconverges them after a
// branch. A lane that waits at a barrier or a collective keeps that instruction as its next one.

#include "tests/cuda_driver/ptx/scheduler.h"

#include <algorithm>
#include <bit>
#include <cfenv>
#include <memory>
#include <utility>

#include "tests/cuda_driver/fault.h"
#include "tests/cuda_driver/ptx/warp.h"

namespace cuda_stand_in {
namespace {

// After this many backward branches a warp gives way, in case it is waiting for another.
constexpr uint64_t kTimeSlice = 1024;

// The caller may flush subnormals or round in another mode.
class DefaultFloatEnvironment {
 public:
  DefaultFloatEnvironment() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  ~DefaultFloatEnvironment() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_;
};

LaneMask Ready(const Warp& warp) { return warp.live & ~warp.at_barrier & ~warp.at_collective; }

void MoveTo(Warp& warp, LaneMask lanes, uint32_t target) {
  for (const int lane : Lanes(lanes)) warp.next[lane] = target;
}

class Scheduler {
 public:
  Scheduler(const Program& program, const Function& kernel, const Launch& launch,
            FindGlobal find_global)
      : program_(program),
        kernel_(kernel),
        launch_(launch),
        memory_(program, kernel, launch.arguments, launch.dynamic_shared_bytes,
                std::move(find_global)),
        place_{launch.grid_size, launch.block_size} {}

  void Run() {
    const Dim3& grid = place_.grid_size;
    const uint64_t blocks = Volume(grid);
    for (uint64_t i = 0; i < blocks; ++i) {
      const uint64_t block = launch_.descending ? blocks - 1 - i : i;
      place_.block_index = {static_cast<uint32_t>(block % grid[0]),
                            static_cast<uint32_t>(block / grid[0] % grid[1]),
                            static_cast<uint32_t>(block / grid[0] / grid[1])};
      try {
        RunBlock();
      } catch (const Fault& fault) {
        Fail(fault.result, "kernel ", kernel_.name, ", block ", block, ", line ", current_->line,
             ": ", fault.message);
      }
    }
  }

 private:
  void RunBlock() {
    memory_.StartBlock();
    loops_ = 0;
    const auto threads = static_cast<uint32_t>(Volume(place_.block_size));
    const uint32_t warps = (threads + kWarpSize - 1) / kWarpSize;
    for (uint32_t i = 0; i < warps; ++i) {
      const uint32_t first = (launch_.descending ? warps - 1 - i : i) * kWarpSize;
      running_.push_back(StartWarp(first, std::min<uint32_t>(threads - first, kWarpSize)));
      RunSlice(*running_.back());
      RetireWarps();
    }
    while (!running_.empty()) {
      bool any_ready = false;
      for (const std::unique_ptr<Warp>& warp : running_) {
        if (Ready(*warp) == 0) continue;
        any_ready = true;
        RunSlice(*warp);
      }
      if (!any_ready) ReleaseBarrier();
      RetireWarps();
    }
  }

  // Reuses a finished warp, so a kernel without barriers needs registers for one only.
  std::unique_ptr<Warp> StartWarp(uint32_t first_thread, uint32_t lanes) {
    if (idle_.empty()) idle_.push_back(std::make_unique<Warp>());
    std::unique_ptr<Warp> warp = std::move(idle_.back());
    idle_.pop_back();
    warp->place = &place_;
    warp->memory = &memory_;
    warp->frames.resize(program_.functions.size());
    warp->first_thread = first_thread;
    warp->live = ~LaneMask{0} >> (kWarpSize - lanes);
    warp->next.fill(kernel_.entry);
    memory_.StartWarp(*warp);
    return warp;
  }

  void RetireWarps() {
    for (std::unique_ptr<Warp>& warp : running_) {
      if (warp->live == 0) idle_.push_back(std::move(warp));
    }
    std::erase(running_, nullptr);
  }

  Row* RowsOf(Warp& warp, uint32_t function_index) const {
    std::vector<Row>& rows = warp.frames[function_index];
    if (rows.empty()) {
      const Function& function = program_.functions[function_index];
      Row poison;
      poison.fill(kPoison);
      rows.assign(function.row_count, poison);
      rows[kZeroRow].fill(0);
      for (const auto& [row, value] : function.constants) rows[row].fill(value);
    }
    return rows.data();
  }

  const Instruction& NextOf(const Warp& warp, int lane) const {
    return program_.code[warp.next[lane]];
  }

  // A source of the instruction at which a lane waits.
  uint64_t SourceOf(const Warp& warp, int lane, int slot) const {
    const Instruction& in = NextOf(warp, lane);
    return warp.frames[in.function][in.sources[slot]][lane];
  }

  void RunSlice(Warp& warp) {
    const uint64_t end = loops_ + kTimeSlice;
    while (Ready(warp) != 0 && loops_ < end) {
      uint32_t first = ~uint32_t{0};
      for (const int lane : Lanes(Ready(warp))) first = std::min(first, warp.next[lane]);
      RunFrom(warp, first);
    }
    if (Ready(warp) == 0) return;
    if (loops_ > launch_.loop_limit) {
      Fail(CUDA_ERROR_LAUNCH_TIMEOUT, "still looping after ", launch_.loop_limit, " iterations");
    }
    // The lanes behind may be waiting for one that is ahead, so each in turn gets a step.
    const LaneMask later = std::rotr(Ready(warp), warp.favoured_lane + 1);
    warp.favoured_lane = (warp.favoured_lane + 1 + std::countr_zero(later)) % kWarpSize;
    RunFrom(warp, warp.next[warp.favoured_lane]);
  }

  // Runs the lanes that are at `index`, until they branch, wait or catch up with others.
  void RunFrom(Warp& warp, uint32_t index) {
    LaneMask lanes = 0;
    uint32_t stop = ~uint32_t{0};
    for (const int lane : Lanes(Ready(warp))) {
      if (warp.next[lane] == index) lanes |= LaneBit(lane);
      if (warp.next[lane] > index) stop = std::min(stop, warp.next[lane]);
    }
    warp.rows = RowsOf(warp, program_.code[index].function);
    for (; index != stop; ++index) {
      const Instruction& in = *(current_ = &program_.code[index]);
      LaneMask active = lanes;
      if (in.guard != kSinkRow) {
        for (const int lane : Lanes(lanes)) {
          if (((warp.rows[in.guard][lane] & 1) != 0) == in.guard_negated) active &= ~LaneBit(lane);
        }
        if (active == 0) continue;
      }
      if (in.flow == Flow::kNext) {
        in.execute(in, warp, active);
        continue;
      }
      MoveTo(warp, lanes & ~active, index + 1);
      return Transfer(in, index, warp, active);
    }
    MoveTo(warp, lanes, index);
  }

  void Jump(Warp& warp, LaneMask lanes, uint32_t from, uint32_t to) {
    loops_ += to <= from;
    MoveTo(warp, lanes, to);
  }

  void Transfer(const Instruction& in, uint32_t index, Warp& warp, LaneMask lanes) {
    switch (in.flow) {
      case Flow::kBranch: return Jump(warp, lanes, index, in.offset);
      case Flow::kIndexedBranch:
        for (const int lane : Lanes(lanes)) {
          const std::vector<uint32_t>& targets = program_.branch_tables[in.offset];
          const uint64_t choice = warp.rows[in.sources[0]][lane];
          if (choice >= targets.size()) Fail(CUDA_ERROR_INVALID_PC, "no branch target ", choice);
          Jump(warp, LaneBit(lane), index, targets[choice]);
        }
        return;
      case Flow::kCall: {
        const Call& call = program_.calls[in.offset];
        const Function& callee = program_.functions[call.callee];
        Pass(warp, lanes, call.arguments, callee.parameters);
        Row& link = RowsOf(warp, call.callee)[kLinkRow];
        for (const int lane : Lanes(lanes)) link[lane] = index;
        return MoveTo(warp, lanes, callee.entry);
      }
      case Flow::kReturn:
        for (const int lane : Lanes(lanes)) {
          const uint64_t site = warp.rows[kLinkRow][lane];
          Pass(warp, LaneBit(lane), program_.functions[in.function].results,
               program_.calls[program_.code[site].offset].results);
          warp.next[lane] = site + 1;
        }
        return;
      case Flow::kBarrier: warp.at_barrier |= lanes; return MoveTo(warp, lanes, index);
      case Flow::kCollective:
        warp.at_collective |= lanes;
        MoveTo(warp, lanes, index);
        for (const int lane : Lanes(lanes)) {
          const uint64_t mask = SourceOf(warp, lane, kMemberMaskSource);
          if ((mask & LaneBit(lane)) == 0) {
            Fail(CUDA_ERROR_ILLEGAL_INSTRUCTION, "lane ", lane, " is not in its mask ", Hex(mask));
          }
        }
        return ReleaseCollectives(warp);
      default: warp.live &= ~lanes; return ReleaseCollectives(warp);
    }
  }

  void Pass(Warp& warp, LaneMask lanes, const std::vector<uint32_t>& from,
            const std::vector<uint32_t>& to) {
    for (size_t i = 0; i < from.size(); ++i) {
      memory_.CopyVariable(warp, lanes, program_.variables[from[i]], program_.variables[to[i]]);
    }
  }

  // Completes each collective whose live members all wait at one of the same kind and mask.
  void ReleaseCollectives(Warp& warp) {
    for (LaneMask unseen = warp.at_collective; unseen != 0;) {
      const int leader = std::countr_zero(unseen);
      const Instruction& kind = NextOf(warp, leader);
      const uint64_t mask = SourceOf(warp, leader, kMemberMaskSource);
      LaneMask members = 0;
      Row values;
      for (const int lane : Lanes(unseen & mask)) {
        const Instruction& in = NextOf(warp, lane);
        if (in.combine != kind.combine || in.mode != kind.mode || in.type.bits != kind.type.bits ||
            SourceOf(warp, lane, kMemberMaskSource) != mask) {
          continue;
        }
        members |= LaneBit(lane);
        values[lane] = SourceOf(warp, lane, 0) ^ in.source_negated;
      }
      unseen &= ~members;
      if (members != (mask & warp.live)) continue;
      if (kind.combine == nullptr) memory_.OrderWarp(warp);
      for (const int lane : Lanes(members)) {
        const Instruction& in = program_.code[warp.next[lane]++];
        if (in.combine) in.combine(in, warp.frames[in.function].data(), lane, members, values);
      }
      warp.at_collective &= ~members;
    }
  }

  // Called when no thread can run: all that live must be at the same barrier.
  void ReleaseBarrier() {
    for (const std::unique_ptr<Warp>& warp : running_) {
      if (warp->at_collective == 0) continue;
      const int lane = std::countr_zero(warp->at_collective);
      current_ = &NextOf(*warp, lane);
      Fail(CUDA_ERROR_LAUNCH_TIMEOUT, "deadlock: thread ", warp->first_thread + lane,
           " waits for lanes of the mask ", Hex(SourceOf(*warp, lane, kMemberMaskSource)),
           " that never join it");
    }
    const int leader = std::countr_zero(running_[0]->live);
    const Instruction& barrier = *(current_ = &NextOf(*running_[0], leader));
    const uint64_t number = SourceOf(*running_[0], leader, 0);
    if (number > 15) Fail(CUDA_ERROR_ILLEGAL_INSTRUCTION, "there is no barrier ", number);
    uint64_t threads = 0;
    uint64_t votes = 0;
    for (const std::unique_ptr<Warp>& warp : running_) {
      for (const int lane : Lanes(warp->live)) {
        const Instruction& in = NextOf(*warp, lane);
        if (((in.aligned || barrier.aligned) && &in != &barrier) || in.mode != barrier.mode ||
            SourceOf(*warp, lane, 0) != number) {
          Fail(CUDA_ERROR_LAUNCH_TIMEOUT, "deadlock: thread ", warp->first_thread + lane,
               " waits at another barrier, on line ", in.line);
        }
        ++threads;
        votes += SourceOf(*warp, lane, 1) ^ in.source_negated;
      }
    }
    const auto mode = static_cast<BarrierMode>(barrier.mode);
    const uint64_t result = mode == BarrierMode::kAll   ? votes == threads
                            : mode == BarrierMode::kAny ? votes != 0
                                                        : votes;
    for (const std::unique_ptr<Warp>& warp : running_) {
      for (const int lane : Lanes(warp->live)) {
        const Instruction& in = program_.code[warp->next[lane]++];
        warp->frames[in.function][in.destinations[0]][lane] = result;
      }
      warp->at_barrier = 0;
    }
    memory_.OrderBlock();
  }

  const Program& program_;
  const Function& kernel_;
  const Launch& launch_;
  KernelMemory memory_;
  BlockPlace place_;
  std::vector<std::unique_ptr<Warp>> running_;
  std::vector<std::unique_ptr<Warp>> idle_;
  const Instruction* current_ = nullptr;
  uint64_t loops_ = 0;
};

}  // namespace

void RunKernel(const Program& program, const Function& kernel, const Launch& launch,
               FindGlobal find_global) {
  const DefaultFloatEnvironment environment;
  Scheduler(program, kernel, launch, std::move(find_global)).Run();
}

}  // namespace cuda_stand_in
