#include <memory>
#include <tuple>
#include <utility>
#include <vector>

#include "tests/cpp/testing.h"

namespace tracejit::test {
namespace {

using Calls = InBothModes;
INSTANTIATE_TEST_SUITE_P(Modes, Calls, testing::Bool());

template <typename T>
struct Curve {
  virtual ~Curve() = default;
  virtual T At(const T& x) const = 0;
  virtual float Degree() const = 0;
  virtual void Jitter(T& x, Pcg32<T>& generator) const { x += generator.next_float32(); }
  void Visit() { visits += 1; }
  TRACEJIT_METHODS(At, Degree, Jitter, Visit)

  T visits = 0;
};

template <typename T>
struct Line : Curve<T> {
  explicit Line(T value) : slope(std::move(value)) {}
  T At(const T& x) const override { return slope * x; }
  float Degree() const override { return 1; }

  T slope;
};

template <typename T>
struct Parabola : Curve<T> {
  explicit Parabola(T value) : scale(std::move(value)) {}
  T At(const T& x) const override { return square(scale * x); }
  float Degree() const override { return 2; }
  void Jitter(T&, Pcg32<T>&) const override {}

  T scale;
};

template <typename T>
struct Curves {
  using Pointer = pointer_t<T, Curve<T>>;

  Line<T> shallow{2};
  Line<T> steep{10};
  Parabola<T> parabola{3};
  buffer_t<Pointer> all{std::vector<Curve<T>*>{&shallow, &parabola, nullptr, &steep, &shallow}};
};

TEST_P(Calls, EachLaneCallsItsOwnObjectAndNullGivesZero) {
  const Curves<Float> curves;
  const Float x = {1, 2, 3, 4, 5};
  EXPECT_THAT(curves.all->At(x), Holds({2, 36, 0, 40, 10}));
  EXPECT_THAT(curves.all->Degree(), Holds({1, 2, 0, 1, 1}));
  EXPECT_THAT(dispatch(curves.all, &Curve<Float>::At, 1), Holds({2, 9, 0, 10, 2}));
  const auto both = [](const Curve<Float>& curve, const Float& v) {
    return std::pair(curve.At(v), curve.At(-v));
  };
  EXPECT_THAT(dispatch(curves.all, both, x).second, Holds({-2, 36, 0, -40, -10}));
}

TEST(Calls, PlainPointersTakeTheSameCode) {
  const Curves<float> curves;
  EXPECT_EQ(gather<Curves<float>::Pointer>(curves.all, 1)->At(2), 36);
  EXPECT_EQ(dispatch(gather<Curves<float>::Pointer>(curves.all, 2), &Curve<float>::At, 2), 0);
}

TEST_P(Calls, TheyAreDifferentiableByMembersAndArguments) {
  Curves<Float> curves;
  Float x = {1, 2, 3, 4, 5};
  enable_grad(x, curves.shallow.slope, curves.steep.slope, curves.parabola.scale);
  backward(curves.all->At(x));
  EXPECT_THAT(grad(x), Holds({2, 36, 0, 10, 2}));
  EXPECT_THAT(grad(curves.shallow.slope), Holds({6}));
  EXPECT_THAT(grad(curves.steep.slope), Holds({4}));
  EXPECT_THAT(grad(curves.parabola.scale), Holds({24}));

  const auto slope = [&](const Float& v) {
    return value_and_grad([&](const Float& w) { return curves.all->At(w); }, v).second;
  };
  EXPECT_THAT(jvp(slope, x, 1).second, Holds({0, 18, 0, 0, 0}));
}

TEST_P(Calls, ChangesReachTheLanesThatCall) {
  Curves<Float> curves;
  PCG32 generator(5);
  Float x = 0;
  curves.all->Jitter(x, generator);
  const Float moved = Float{1, 0, 0, 1, 1};
  EXPECT_TRUE(all(x == moved * PCG32(5).next_float32()));
  EXPECT_THAT(generator.state != PCG32(5).state, Holds({1, 0, 0, 1, 1}));
  curves.all->Visit();
  EXPECT_THAT(curves.shallow.visits, Holds({1, 0, 0, 0, 1}));
}

TEST_P(Calls, PointersAreStateLikeAnyOther) {
  using Pointer = Curves<Float>::Pointer;
  Curves<Float> curves;
  enable_grad(curves.shallow.slope);
  const auto [i, last, y] = while_loop(
      std::tuple(UInt32(0), Pointer(), Float(1)),
      [](auto& k, auto&, auto&) { return k < UInt32{0, 1, 2}; },
      [&](UInt32& k, Pointer& current, Float& value) {
        current = gather<Pointer>(curves.all, k++);
        value = current->At(value);
      });
  EXPECT_THAT(y, Holds({1, 2, 36}));
  EXPECT_THAT(last->Degree(), Holds({0, 1, 2}));
  EXPECT_THAT(last == &curves.parabola, Holds({0, 0, 1}));
  EXPECT_THAT(last != nullptr, Holds({0, 1, 1}));
  EXPECT_EQ(last[1], &curves.shallow);
  EXPECT_THAT(select(Bool{true, false, true}, last, nullptr)->Degree(), Holds({0, 0, 2}));
  backward(y);
  EXPECT_THAT(grad(curves.shallow.slope), Holds({37}));  // Of s + 9 s^2.

  Pointer chosen = zeros<Pointer>(3);
  scatter(chosen, gather<Pointer>(curves.all, 3), 1);
  if_stmt(Bool{false, true, false}, [] {}, [&] { chosen = nullptr; });
  EXPECT_THAT(chosen->At(1), Holds({0, 10, 0}));
}

TEST_P(Calls, ArraysOfDifferentObjectsDoNotMix) {
  const Curves<Float> first;
  const Curves<Float> second;
  auto pointers = first.all;
  const Bool mask = {true, false, true, false, true};
  EXPECT_THAT([&] { select(mask, pointers, second.all); },
              Fails(ErrorCode::kType, "cannot be mixed"));
  EXPECT_THAT([&] { if_stmt(mask, [&] { pointers = second.all; }); },
              Fails(ErrorCode::kType, "cannot be mixed"));
  EXPECT_EQ(pointers[1], &first.parabola);
  pointers = second.all;
  EXPECT_EQ(pointers[1], &second.parabola);
  EXPECT_THAT([] { Curves<Float>::Pointer()->At(1); }, Fails(ErrorCode::kValue, "no object"));
}

TEST(Calls, PointersThatStartNullAreNotComparedInARecordedLoop) {
  using Pointer = Curves<Float>::Pointer;
  const Curves<Float> curves;
  using State = std::tuple<UInt32, Pointer, UInt32>;
  const auto step = [&](UInt32& i, Pointer& pointer, UInt32& matches) {
    matches += UInt32(pointer == &curves.parabola);
    pointer = gather<Pointer>(curves.all, UInt32{0, 1});
    ++i;
  };
  const auto count = [&](const Pointer& start) {
    const auto more = [](const UInt32& i, auto&...) { return i < UInt32{3, 3}; };
    return std::get<2>(while_loop(State(0, start, 0), more, step));
  };
  const auto whole = [&](State state) {
    std::apply(step, state);
    return state;
  };
  EXPECT_THAT([&] { count(nullptr); }, Fails(ErrorCode::kValue, "no object"));
  EXPECT_THAT([&] { scan(whole, zeros<State>(2), 20); }, Fails(ErrorCode::kValue, "no object"));
  EXPECT_THAT(count(gather<Pointer>(curves.all, 0, false)), Holds({0, 2}));
  EXPECT_THAT(Pointer() == &curves.parabola, Holds({0}));
}

TEST_P(Calls, ALastMaskTurnsLanesOff) {
  Curves<Float> curves;
  const auto visit = [](Curve<Float>& curve, const Bool& active) {
    curve.Visit();
    return select(active, curve.At(1), -1);
  };
  const Bool mask = {true, true, true, false, false};
  EXPECT_THAT(dispatch(curves.all, visit, mask), Holds({2, 9, 0, 0, 0}));
  EXPECT_THAT(curves.shallow.visits, Holds({1, 0, 0, 0, 0}));
  EXPECT_THAT(dispatch(&curves.steep, visit, mask), Holds({10, 10, 10, 0, 0}));
  EXPECT_THAT(dispatch(&curves.steep, visit, false), Holds({0}));
}

TEST_P(Calls, APolymorphicArgumentKeepsItsClass) {
  struct Base {
    virtual ~Base() = default;
    virtual Float Get() const { return weight; }
    Float weight = 1;
    TRACEJIT_STRUCT(weight)
  };
  struct Derived : Base {
    Float Get() const override { return 100 * weight; }
  };
  const Curves<Float> curves;
  const Derived derived;
  const auto get = [](const Curve<Float>&, const Base& base) { return base.Get(); };
  EXPECT_THAT(dispatch(curves.all, get, static_cast<const Base&>(derived)),
              Holds({100, 100, 0, 100, 100}));
}

TEST(Calls, AnArrayKeepsSharedObjectsAlive) {
  std::vector<std::shared_ptr<Line<Float>>> lines;
  lines.reserve(100);
  for (int i = 0; i < 100; ++i) lines.push_back(std::make_shared<Line<Float>>(i));
  const std::weak_ptr<Line<Float>> observer = lines[7];
  using Pointer = PointerArray<const Curve<Float>>;
  auto some = gather<Pointer>(Pointer(lines), UInt32{7, 99});
  lines.clear();
  EXPECT_THAT(some->At(2), Holds({14, 198}));
  some = nullptr;
  EXPECT_TRUE(observer.expired());
}

}  // namespace
}  // namespace tracejit::test
