// Kernels whose lanes move between packets, against the reference, and the moves themselves.

#include "backends/cpu/regroup.h"

#include <array>
#include <numeric>
#include <random>
#include <tuple>
#include <vector>

#include "backends/cpu/compiler/layout.h"
#include "backends/cpu/testing/comparison.h"
#include "backends/cpu/testing/kernel_builder.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace tracejit::cpu {
namespace {

using Access = BufferUse::Access;
using testing::ElementsAre;
using enum Type;

// A group of 256 lanes, with an array for each size of element, and a uniform for each packet.
class MovesTest : public testing::Test {
 protected:
  static constexpr uint32_t kLanes = 256;
  struct Frame {
    std::array<uint32_t, kMostGroupPackets> masks;
    std::array<uint32_t, kMostGroupPackets> uniforms;
    std::array<uint8_t, kLanes> bytes;
    std::array<uint16_t, kLanes> halves;
    std::array<uint32_t, kLanes> words;
    std::array<uint64_t, kLanes> longs;

    auto Lane(uint32_t i) const { return std::tuple(bytes[i], halves[i], words[i], longs[i]); }
    void Advance(uint32_t i, uint32_t step) {
      bytes[i] += step;
      halves[i] += step * 0x101;
      words[i] += step * 0x10000;
      longs[i] += step * 0x100000001;
    }
  };
  static constexpr std::array<FrameArray, 4> kArrays = {{{offsetof(Frame, bytes), 1},
                                                         {offsetof(Frame, halves), 2},
                                                         {offsetof(Frame, words), 4},
                                                         {offsetof(Frame, longs), 8}}};
  struct Table {
    RegroupTable header = {8, offsetof(Frame, masks), /*gain=*/10000, 1, 0, 4, 4};
    FrameArray uniform = {offsetof(Frame, uniforms), 4};
    std::array<FrameArray, 4> inputs = kArrays;
    std::array<FrameArray, 4> outputs = kArrays;
  };

  MovesTest() { Reset(); }

  // The low half of each word is its lane.
  void Reset() {
    home_ = {.masks = {0b0110, 0b1000, 0, 0b1011}};
    home_.uniforms.fill(7);
    std::iota(home_.words.begin(), home_.words.end(), 0);
    for (uint32_t lane = 0; lane < kLanes; ++lane) home_.Advance(lane, lane);
    state_.home = state_.frame = reinterpret_cast<std::byte*>(&home_);
    state_.spare = reinterpret_cast<std::byte*>(&spare_);
  }

  uint32_t Regroup(uint32_t packets) { return RegroupLanes(&table_.header, &state_, packets); }

  // Runs a loop as compiled code does. Each iteration advances its lanes by one.
  void Loop(std::array<uint32_t, kLanes> steps) {
    const uint32_t size = table_.header.packet;
    std::vector<uint32_t> running(kLanes / size);
    std::iota(running.begin(), running.end(), 0);
    while (true) {
      Frame* frame = reinterpret_cast<Frame*>(state_.frame);
      const auto is_active = [&](uint32_t i) { return steps[frame->words[i] % 0x10000] != 0; };
      uint32_t packets = 0;
      for (const uint32_t packet : running) {
        frame->masks[packet] = 0;
        for (uint32_t i = 0; i < size; ++i) {
          frame->masks[packet] |= uint32_t{is_active(packet * size + i)} << i;
        }
        packets |= uint32_t{frame->masks[packet] != 0} << packet;
      }
      if (packets == 0) break;
      packets = Regroup(packets);
      frame = reinterpret_cast<Frame*>(state_.frame);
      running.clear();
      for (uint32_t packet = 0; packet < kLanes / size; ++packet) {
        if ((packets >> packet & 1) == 0) continue;
        running.push_back(packet);
        ASSERT_EQ(frame->uniforms[packet], 7);
        for (uint32_t i = packet * size; i < (packet + 1) * size; ++i) {
          if (!is_active(i)) continue;
          --steps[frame->words[i] % 0x10000];
          frame->Advance(i, 1);
        }
      }
    }
    ASSERT_EQ(state_.frame, state_.spare);
    RestoreLanes(&table_.header, &state_);
  }

  Table table_;
  Frame home_ = {};
  Frame spare_ = {};
  RegroupState state_ = {};
};

TEST_F(MovesTest, LanesKeepTheirOrderAndInactiveOnesFillThePacket) {
  home_.uniforms[2] = 9;
  EXPECT_EQ(Regroup(0b1011), 0b1);
  const std::array<uint32_t, 8> lanes = {0, 1, 2, 3, 11, 24, 25, 27};
  for (uint32_t i = 0; i < 8; ++i) EXPECT_EQ(spare_.Lane(i), home_.Lane(lanes[i]));
  EXPECT_THAT(std::span(spare_.uniforms).first(2), ElementsAre(7, 0));
}

TEST_F(MovesTest, EachLaneOfALoopGetsItsOwnResults) {
  std::mt19937 random(1);
  for (uint32_t round = 0; round < 90; ++round) {
    Reset();
    table_.header.packet = 8 << round % 3;
    Frame expected = home_;
    std::array<uint32_t, kLanes> steps = {};
    for (uint32_t lane = 0; lane < kLanes; ++lane) {
      steps[lane] = random() % 10 < round % 10 ? 0 : random() % (2 + round);
      expected.Advance(lane, steps[lane]);
    }
    Loop(steps);
    for (uint32_t lane = 0; lane < kLanes; ++lane) ASSERT_EQ(home_.Lane(lane), expected.Lane(lane));
  }
}

TEST_F(MovesTest, PacketsThatDisagreeOnAUniformKeepTheirLanes) {
  home_.uniforms[3] = 8;
  EXPECT_EQ(Regroup(0b1011), 0b1011);
  EXPECT_EQ(state_.frame, state_.home);
  table_.header.bool_count = 1;
  EXPECT_EQ(Regroup(0b1011), 0b1);
}

TEST_F(MovesTest, LanesStayIfMovingCostsMoreThanItSaves) {
  table_.header.gain = 10;
  EXPECT_EQ(Regroup(0b1011), 0b1011);
  EXPECT_EQ(state_.frame, state_.home);
}

// Enough work to be worth regrouping for.
ValueId Scramble(KernelBuilder& k, ValueId x) {
  for (uint32_t i = 0; i < 60; ++i) {
    x = k.Apply(Op::kXor, k.Apply(Op::kMul, x, k.UInt(2 * i + 3)), k.Apply(Op::kShr, x, k.UInt(9)));
  }
  return x;
}

ValueId OneIn(KernelBuilder& k, ValueId x, uint32_t count) {
  return k.Apply(Op::kEq, k.Apply(Op::kMod, x, k.UInt(count)), k.UInt(0));
}

// Scrambles `start` until it is a multiple of 7, and at most 40 times, by a uniform counter.
ValueId Walk(KernelBuilder& k, ValueId start, ValueId mask,
             absl::FunctionRef<void(ValueId x, ValueId active)> each) {
  const ValueId state = k.Variable(start);
  const ValueId step = k.Variable(k.UInt(0));
  const ValueId running = k.Variable(mask);
  k.While(
      [&] {
        const ValueId goes_on = k.Apply(Op::kAnd, k.Apply(Op::kNot, OneIn(k, k.Get(state), 7)),
                                        k.Apply(Op::kLt, k.Get(step), k.UInt(40)));
        const ValueId active = k.Apply(Op::kAnd, k.Get(running), goes_on);
        k.Set(running, active);
        return active;
      },
      [&](ValueId active) {
        const ValueId x = Scramble(k, k.Apply(Op::kAdd, k.Get(state), k.Get(step)));
        each(x, active);
        k.Set(state, x, active);
        k.Set(step, k.Apply(Op::kAdd, k.Get(step), k.UInt(1)));
      });
  return k.Get(state);
}

class RegroupTest : public testing::Test {
 protected:
  uint32_t AddTarget(Access access, ReduceOp op, size_t size) {
    targets_.emplace_back(size);
    return k_.AddBuffer(kUInt32, access, op);
  }

  void Check(size_t regroupings, uint32_t width = 1237) {
    const std::shared_ptr<const Kernel> kernel = k_.Finish();
    const CodeLayout layout = LayOutCode(*kernel, {});
    size_t count = layout.body.regroupings.size();
    for (const BodyLayout& function : layout.functions) count += function.regroupings.size();
    EXPECT_EQ(count, regroupings);
    std::mt19937_64 random(5);
    LaunchData data = {width, {RandomValues(kUInt32, width, random)}};
    data.buffers.insert(data.buffers.end(), targets_.begin(), targets_.end());
    ExpectAllMatchReference(kernel, {data});
  }

  KernelBuilder k_;
  const ValueId input_ = k_.Apply(Op::kAdd, k_.Input(kUInt32), k_.Lane());
  const ValueId valid_ = k_.Valid();
  std::vector<std::vector<Bits>> targets_;
};

TEST_F(RegroupTest, ALoopKeepsItsResultsEffectsAndReductions) {
  const uint32_t counts = AddTarget(Access::kCombine, ReduceOp::kAdd, 16);
  const ValueId result = Walk(k_, input_, valid_, [&](ValueId x, ValueId active) {
    k_.Scatter(counts, ReduceOp::kAdd, x, k_.Apply(Op::kAnd, x, k_.UInt(15)), active);
    k_.Report(x, k_.Apply(Op::kAnd, active, OneIn(k_, x, 50)));
  });
  k_.Output(result);
  k_.Reduce(ReduceOp::kAdd, k_.Convert(kFloat32, result));
  Check(1, 20'000);
}

TEST_F(RegroupTest, ValuesOfEverySizeAndLocalArraysMoveWithTheirLanes) {
  const uint32_t array = k_.AddScratch(kUInt16, 3);
  std::vector<ValueId> variables;
  for (const Type type : {kBool, kInt8, kUInt16, kUInt64}) {
    variables.push_back(k_.Variable(k_.Convert(type, input_)));
  }
  for (uint32_t i = 0; i < 3; ++i) k_.ScratchStore(array, k_.Get(variables[2]), k_.UInt(i));
  k_.Output(Walk(k_, input_, valid_, [&](ValueId x, ValueId active) {
    for (const ValueId variable : variables) {
      const ValueId term = k_.Convert(k_.TypeOf(variable), x);
      k_.Set(variable, k_.Apply(Op::kXor, k_.Get(variable), term), active);
    }
    k_.ScratchStore(array, k_.Convert(kUInt16, x), k_.Apply(Op::kMod, x, k_.UInt(3)), active);
  }));
  for (const ValueId variable : variables) k_.Output(k_.Get(variable));
  for (uint32_t i = 0; i < 3; ++i) k_.Output(k_.ScratchLoad(array, k_.UInt(i)));
  Check(1);
}

TEST_F(RegroupTest, BranchesAndLoopsNestAlsoThroughFunctions) {
  KernelBuilder f;
  const ValueId mask = f.Parameter(kBool);
  const ValueId start = f.Parameter(kUInt32);
  const uint32_t walk = k_.AddFunction(f.Return({Walk(f, start, mask, [](ValueId, ValueId) {})}));

  const ValueId total = k_.Variable(input_);
  k_.Output(Walk(k_, input_, valid_, [&](ValueId x, ValueId active) {
    const ValueId taken = k_.Apply(Op::kAnd, active, OneIn(k_, x, 5));
    k_.If(taken, [&] {
      const ValueId end = k_.Call(k_.function(walk), {walk}, {taken, x})[0];
      k_.Set(total, k_.Apply(Op::kAdd, k_.Get(total), end), taken);
    });
  }));
  k_.Output(k_.Get(total));
  Check(3);
}

TEST_F(RegroupTest, ABranchKeepsTheOrderOfItsWrites) {
  const uint32_t last = AddTarget(Access::kUpdate, ReduceOp::kNone, 4);
  const ValueId taken = k_.Apply(Op::kAnd, valid_, OneIn(k_, input_, 6));
  k_.If(taken, [&] {
    const ValueId x = Scramble(k_, input_);
    k_.Scatter(last, ReduceOp::kNone, x, k_.Apply(Op::kAnd, x, k_.UInt(3)), taken);
  });
  Check(1, /*width=*/64);  // One thread has it all.
}

TEST_F(RegroupTest, ALoopMayOverwriteElements) {
  const uint32_t own = AddTarget(Access::kUpdate, ReduceOp::kNone, 1237);
  const ValueId lane = k_.Lane();
  Walk(k_, input_, valid_,
       [&](ValueId x, ValueId active) { k_.Scatter(own, ReduceOp::kNone, x, lane, active); });
  Check(1);
}

}  // namespace
}  // namespace tracejit::cpu
