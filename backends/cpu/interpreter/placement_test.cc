#include "backends/cpu/interpreter/placement.h"

#include <array>
#include <cstddef>
#include <cstdint>
#include <random>
#include <vector>

#include "backends/cpu/testing/sketch.h"
#include "gtest/gtest.h"
#include "ir/base/op.h"
#include "ir/base/scalar.h"
#include "ir/base/type.h"
#include "ir/kernel/kernel.h"

namespace tracejit::cpu::interpreter {
namespace {

constexpr Type kInt = Type::kUInt32;

// Writes random arithmetic, assignments, stores, branches and loops, which share few variables.
class RandomKernel {
 public:
  RandomKernel(Sketch& sketch, uint32_t seed) : sketch_(sketch), random_(seed) {
    for (int i = 0; i < 2; ++i) scope_.values[1].push_back(sketch.Literal(kInt, random_()));
    scope_.variables.push_back(sketch.Variable(Pick(true)));
    Add(sketch.Get(scope_.variables.back()));
    scope_.variables.clear();
    sketch.StartBody();
    Add(sketch.Load(kInt, [&](uint32_t) { return random_(); }));
    Add(sketch.Lane());
    for (int i = 0; i < 3; ++i) scope_.variables.push_back(sketch.Variable(Pick(i == 0)));
    Statements(30, 0);
    for (const ValueId variable : scope_.variables) sketch.Store(sketch.Get(variable));
  }

 private:
  struct Scope {
    std::array<std::vector<ValueId>, 2> values;  // Varying, then uniform.
    std::vector<ValueId> variables;
  };

  bool IsUniform(ValueId id) const { return sketch_.kernel.code[id].uniform; }
  void Add(ValueId id) { scope_.values[IsUniform(id) ? 1 : 0].push_back(id); }
  ValueId Pick(bool uniform) {
    const std::vector<ValueId>& values = scope_.values[uniform ? 1 : 0];
    const size_t reach = random_() % 2 == 0 ? 2 : values.size();
    return values[values.size() - 1 - random_() % reach % values.size()];
  }

  void Statements(int count, int depth) {
    for (int i = 0; i < count; ++i) {
      const bool uniform = random_() % 4 == 0;
      const ValueId variable = scope_.variables[random_() % scope_.variables.size()];
      switch (random_() % (depth < 3 ? 16 : 14)) {
        case 0: Add(sketch_.Varying(Pick(true))); break;
        case 1: {
          const Type via = random_() % 2 == 0 ? Type::kInt32 : Type::kUInt16;
          Add(sketch_.Convert(kInt, sketch_.Convert(via, Pick(uniform))));
          break;
        }
        case 2:
        case 3:
        case 4: Add(sketch_.Get(variable)); break;
        case 5:
        case 6:
        case 7: sketch_.Set(variable, Pick(IsUniform(variable))); break;
        case 8: sketch_.Store(Pick(uniform)); break;
        case 9: scope_.variables.push_back(sketch_.Variable(Pick(uniform))); break;
        case 14: Branch(depth + 1); break;
        case 15: Loop(depth + 1); break;
        default:
          Add(sketch_.Apply(random_() % 2 == 0 ? Op::kAdd : Op::kSub, Pick(uniform),
                            Pick(uniform)));
      }
    }
  }

  void Branch(int depth) {
    const Scope outer = scope_;
    sketch_.Control(Op::kIf, {sketch_.Apply(Op::kLe, Pick(true), Pick(true))});
    Statements(6, depth);
    sketch_.Control(Op::kEndIf);
    scope_ = outer;
  }

  void Loop(int depth) {
    const Scope outer = scope_;
    const ValueId left = sketch_.Variable(sketch_.Literal(kInt, random_() % 4));
    sketch_.Control(Op::kRepeat);
    Statements(4, depth);
    sketch_.Control(Op::kBreakUnless, {sketch_.Convert(Type::kBool, sketch_.Get(left))});
    Statements(8, depth);
    sketch_.Set(left, sketch_.Apply(Op::kSub, sketch_.Get(left), sketch_.Literal(kInt, 1)));
    sketch_.Control(Op::kEndRepeat);
    scope_ = outer;
  }

  Sketch& sketch_;
  std::mt19937 random_;
  Scope scope_;
};

// The instruction that closes or opens the block around `id`.
ValueId BlockEdge(const Kernel& kernel, ValueId id, int direction) {
  for (int depth = 1; depth > 0;) {
    id += direction;
    const Op op = kernel.code[id].op;
    if (op == Op::kIf || op == Op::kRepeat) depth += direction;
    if (op == Op::kEndIf || op == Op::kEndRepeat) depth -= direction;
  }
  return id;
}

// Runs one lane with a cell for every value, and returns what it stores in each slot.
std::vector<Bits> Evaluate(const Sketch& sketch, uint32_t lane) {
  const Kernel& kernel = sketch.kernel;
  std::vector<Bits> stored(kernel.buffers.size());
  stored[0] = sketch.At(0, lane);
  std::vector<Bits> cells(kernel.code.size());
  for (ValueId id = 0; id < kernel.code.size(); ++id) {
    const Instruction& in = kernel.code[id];
    const Bits a = in.operands[0] == kNoValue ? 0 : cells[in.operands[0]];
    const Bits b = in.operands[1] == kNoValue ? 0 : cells[in.operands[1]];
    switch (in.op) {
      case Op::kLiteral: cells[id] = in.imm; break;
      case Op::kLane: cells[id] = lane; break;
      case Op::kLoad: cells[id] = stored[0]; break;
      case Op::kStore: stored[in.imm] = a; break;
      case Op::kSplat:
      case Op::kGet: cells[id] = a; break;
      case Op::kSet: cells[in.operands[0]] = b; break;
      case Op::kIf:
      case Op::kBreakUnless: id = a != 0 ? id : BlockEdge(kernel, id, 1); break;
      case Op::kEndRepeat: id = BlockEdge(kernel, id, -1); break;
      default:
        if (!IsElementwise(in.op)) break;
        cells[id] = ApplyPrimitive(in.op, kernel.code[in.operands[0]].type, in.type, a, b);
    }
  }
  return stored;
}

TEST(PlacementTest, SharedRegistersNeverChangeAResult) {
  for (uint32_t seed = 0; seed < 5000; ++seed) {
    Sketch sketch(1060);
    const RandomKernel written(sketch, seed);
    sketch.Run();
    for (const uint32_t lane : {0, 1023, 1059}) {
      const std::vector<Bits> expected = Evaluate(sketch, lane);
      for (uint32_t slot = 0; slot < expected.size(); ++slot) {
        ASSERT_EQ(sketch.At(slot, lane), expected[slot])
            << "seed " << seed << ", slot " << slot << "\n"
            << ToString(sketch.kernel);
      }
    }
  }
}

TEST(PlacementTest, AnUpdateAndAStoreNeedNoCopies) {
  Sketch sketch(16);
  const ValueId variable = sketch.Variable(sketch.Constant(kInt, 1));
  const ValueId old = sketch.Get(variable);
  const ValueId doubled = sketch.Apply(Op::kAdd, old, old);
  sketch.Set(variable, doubled);
  const ValueId result = sketch.Apply(Op::kNot, sketch.Get(variable));
  sketch.Store(result);
  const std::vector<Placement> places = PlaceValues(sketch.kernel);
  EXPECT_EQ(places[old].kind, Placement::Kind::kAlias);
  EXPECT_EQ(places[doubled].kind, Placement::Kind::kVariable);
  EXPECT_EQ(places[result].kind, Placement::Kind::kOutput);
}

}  // namespace
}  // namespace tracejit::cpu::interpreter
