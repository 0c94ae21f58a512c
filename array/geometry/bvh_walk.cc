// Each step of the loop takes the next child of a node: it tests a triangle, or else the four boxes
// of that child. The children still to be visited are a queue of slots in one word, two bits each
// under a marker bit, so the stack needs only one word for each level. A stack of single children
// would be three times as long, and each lane would have to clear it for each query.

#include "array/geometry/bvh_walk.h"

#include <array>
#include <cmath>
#include <limits>

#include "ad/rules/memory.h"
#include "ad/tape/ops.h"
#include "array/geometry/wide_bvh.h"
#include "ir/base/flags.h"

namespace tracejit::geometry {
namespace {

using ad::Value;

constexpr uint32_t kNothing = 1;  // An empty queue: the marker alone.
// A queue that waits has lost a slot, so it has three of two bits each, and the marker.
constexpr uint32_t kQueueBits = 32 - kBvhNodeBits;
static_assert(kBvhWidth == 4 && kQueueBits == 7);

// Covers the rounding of the distances to a box, and that of the triangle's test.
constexpr double kSlack = 4 * double{std::numeric_limits<float>::epsilon()};

enum StateIndex : uint8_t { kNode, kQueue, kHeight, kStack, kFace, kBest };

// A select, before which the scheduler may skip what only `a` needs.
Value Merge(const Value& mask, const Value& a, const Value& b) {
  return ad::Apply(Op::kMerge, mask, a, b);
}

Value OrMiss(const Value& hits, const Value& x) { return Select(hits, x, Like(x, NAN)); }

// The slots whose distances are at most `limit`, nearest first.
Value MakeQueue(const std::array<Value, kBvhWidth>& distances, const Value& limit) {
  // Floats without a sign sort as their bits do, and the last two bits give way to the slot.
  const Value missed = Index(limit, ~0U);
  std::array<Value, kBvhWidth> keys;
  for (uint32_t i = 0; i < kBvhWidth; ++i) {
    const Value key = (ad::Bitcast(distances[i], Type::kUInt32) & 0x7ffffffc) | i;
    keys[i] = Select(distances[i] <= limit, key, missed);
  }
  for (const auto& [a, b] : {std::pair(0, 1), {2, 3}, {0, 2}, {1, 3}, {1, 2}}) {
    keys[b] = Max(std::exchange(keys[a], Min(keys[a], keys[b])), keys[b]);
  }
  Value queue = Index(limit, kNothing);
  for (uint32_t i = kBvhWidth; i-- > 0;) {
    queue = Select(Equal(keys[i], missed), queue, queue << 2 | (keys[i] & 3));
  }
  return queue;
}

// The test of Woop, Benthin and Wald (2013). Each vertex is sheared into the plane across the ray
// in the same way for all its triangles, and rounding cannot give an edge the wrong sign there.
class WatertightTest {
 public:
  explicit WatertightTest(const Ray& ray) : origin_(ray.origin) {
    const Vector& d = ray.direction;
    along_x_ = Magnitude(d[0]) >= Max(Magnitude(d[1]), Magnitude(d[2]));
    along_y_ = Magnitude(d[1]) >= Magnitude(d[2]);
    const Vector turned = Turn(d);
    shear_ = {{turned[0] / turned[2], turned[1] / turned[2], turned[2]}};
  }

  // t, u and v.
  State operator()(const Triangle<Value>& corners) const {
    Triangle<Value> flat;
    for (int k = 0; k < 3; ++k) {
      const Vector p = Turn(corners[k] - origin_);
      flat[k] = {{p[0] - shear_[0] * p[2], p[1] - shear_[1] * p[2], p[2]}};
    }
    const Vector areas = Vector::Generate([&](int k) {
      const Vector& a = flat[(k + 1) % 3];
      const Vector& b = flat[(k + 2) % 3];
      return a[0] * b[1] - a[1] * b[0];
    });
    const Value is_inside = (Min(Min(areas[0], areas[1]), areas[2]) >= 0) |
                            (Max(Max(areas[0], areas[1]), areas[2]) <= 0);
    // Seen edge on, the weights are NaN.
    const Value whole = areas[0] + areas[1] + areas[2];
    const Value u = areas[1] / whole;
    const Value v = areas[2] / whole;
    const Value depth = flat[0][2] + u * (flat[1][2] - flat[0][2]) + v * (flat[2][2] - flat[0][2]);
    const Value t = depth / shear_[2];
    return {OrMiss(is_inside & (t >= 0), t), u, v};
  }

 private:
  // Puts last the axis that the ray mostly runs along.
  Vector Turn(const Vector& v) const {
    return Vector::Generate([&](int i) {
      return Select(along_x_, v[(i + 1) % 3], Select(along_y_, v[(i + 2) % 3], v[i]));
    });
  }

  Vector origin_;
  Value along_x_;
  Value along_y_;
  Vector shear_;
};

}  // namespace

State BvhWalk::Walk(Goal goal, const State& limits, const Value& active, BoxTest test_box,
                    TriangleTest test_triangle) const {
  const Value zero = Index(active, 0);
  const Value nothing = Index(active, kNothing);
  const auto step = [&](const State& now, const Value& running) {
    State next = now;
    const Value link = Lookup(links_, now[kNode] * kBvhWidth + (now[kQueue] & 3), running);
    const Value rest = now[kQueue] >> 2;

    const Value at_leaf = running & (link >= kBvhLeaf);
    const Value face = link ^ kBvhLeaf;
    const State tested = test_triangle(mesh_.Corners(face, at_leaf));
    const Value is_nearer = tested[0] <= now[kBest];
    next[kFace] = Merge(at_leaf, Select(is_nearer, face + 1, now[kFace]), now[kFace]);
    for (size_t i = kBest; i < now.size(); ++i) {
      next[i] = Merge(at_leaf, Select(is_nearer, tested[i - kBest], now[i]), now[i]);
    }

    const Value at_node = running & (link < kBvhLeaf);
    std::array<Value, kBvhWidth> distances;
    for (uint32_t slot = 0; slot < kBvhWidth; ++slot) {
      const auto corner = [&](uint32_t first) {
        return Vector::Generate([&](int axis) {
          return Lookup(boxes_, link * (6 * kBvhWidth) + (6 * slot + first + axis), at_node);
        });
      };
      distances[slot] = test_box(corner(0), corner(3));
    }
    const Value children = Merge(at_node, MakeQueue(distances, now[kBest]), nothing);

    const Value descends = children > kNothing;
    const Value pushes = running & descends & (rest > kNothing);
    const Value pops = running & ~descends & Equal(rest, kNothing) & (now[kHeight] > 0);
    next[kHeight] = now[kHeight] + Cast(pushes, Type::kUInt32) - Cast(pops, Type::kUInt32);
    next[kStack] = ad::LocalWriteUnchecked(now[kStack], now[kNode] << kQueueBits | rest,
                                           now[kHeight].var(), pushes.var());
    const Value top = ad::LocalReadUnchecked(next[kStack], next[kHeight].var(), pops.var());
    next[kNode] = Select(descends, link, Select(pops, top >> kQueueBits, now[kNode]));
    next[kQueue] = Select(descends, children, Select(pops, top & ((1 << kQueueBits) - 1), rest));
    return next;
  };
  const auto goes_on = [&](const State& now) {
    const Value has_work = now[kQueue] > kNothing;
    return goal == Goal::kAny ? has_work & Equal(now[kFace], 0) : has_work;
  };
  // Any contents would do. These tie the array to the loop or function that the query is in, which
  // no local array may enter from outside.
  const Value stack = ad::LocalFill(Cast(active, Type::kUInt32), kBvhDepth);
  State initial = {zero, nothing << 2, zero, stack, zero};
  initial.insert(initial.end(), limits.begin(), limits.end());
  const State last = Loop(initial, active, goes_on, step);
  return {last.begin() + kFace, last.end()};
}

State BvhWalk::Trace(Goal goal, const Ray& ray, const Value& active) const {
  const ScopedFlag exact(Flag::kFastMath, false);  // A fused product would open the edges.
  // A finite inverse keeps zero times infinity out of the slabs.
  const Vector inverse = Vector::Generate([&](int i) {
    const Value& d = ray.direction[i];
    return 1 / Select(Magnitude(d) < 1e-36, Like(d, 1e-36), d);
  });
  const Value zero = Like(ray.t_max, 0);
  const auto test_box = [&](const Vector& low, const Vector& high) {
    Value enters = zero;
    Value leaves = Like(zero, kInfinity);
    for (int i = 0; i < 3; ++i) {
      const Value a = (low[i] - ray.origin[i]) * inverse[i];
      const Value b = (high[i] - ray.origin[i]) * inverse[i];
      enters = Max(enters, Min(a, b));
      leaves = Min(leaves, Max(a, b));
    }
    enters = enters * (1 - 2 * kSlack);
    return OrMiss(enters <= leaves, enters);
  };
  return Walk(goal, {ray.t_max, zero, zero}, active, test_box, WatertightTest(ray));
}

Crossing BvhWalk::Intersect(const Ray& ray, const Value& active) const {
  const State found = Trace(Goal::kNearest, ray, active);
  return {found[0] > 0, found[1], found[0] - 1, found[2], found[3]};
}

Value BvhWalk::Occluded(const Ray& ray, const Value& active) const {
  return Trace(Goal::kAny, ray, active)[0] > 0;
}

Value BvhWalk::Nearest(const Vector& p, const Value& max_distance, const Value& active) const {
  const auto test_box = [&](const Vector& low, const Vector& high) {
    return SquaredGap(p, low, high);
  };
  const Value squared_limit = max_distance * max_distance;
  const auto test_triangle = [&](const Triangle<Value>& corners) {
    return State{Rank(Project(p, corners), squared_limit)};
  };
  return Walk(Goal::kNearest, {squared_limit}, active, test_box, test_triangle)[0];
}

}  // namespace tracejit::geometry
