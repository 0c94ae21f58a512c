#include "array/geometry/traced_mesh.h"

#include "ir/registry/scope.h"
#include "ir/trace/builder.h"
#include "ir/trace/copy_body.h"
#include "ir/trace/memory.h"

namespace tracejit::geometry {

using ad::Value;

Value Index(const Value& like, uint32_t value) {
  return trace::Literal(like.backend(), Type::kUInt32, value);
}

Value Lookup(const Var& table, const Value& index, const Value& mask) {
  return trace::Gather(table, index.var(), mask.var());
}

Vector TracedMesh::Position(const Value& vertex, const Value& mask) const {
  return Vector::Generate([&](int axis) {
    return coordinates.size() == 3 ? Lookup(coordinates[axis], vertex, mask)
                                   : Lookup(coordinates[0], vertex * 3 + axis, mask);
  });
}

Triangle<Value> TracedMesh::Corners(const Value& face, const Value& mask) const {
  const auto corner = [&](int k) { return Position(Lookup(faces, face * 3 + k, mask), mask); };
  return {corner(0), corner(1), corner(2)};
}

State Loop(const State& initial, const Value& active,
           absl::FunctionRef<Value(const State&)> condition,
           absl::FunctionRef<State(const State&, const Value& running)> step) {
  trace::Body body = {Scope::Body(trace_state.scope), {}, {}, {}};
  body.mask = trace::Parameter(body.scope.get(), trace::True(active.backend()));
  std::vector<Var> start;
  for (const Value& value : initial) {
    start.push_back(value.var());
    body.parameters.push_back(trace::Parameter(body.scope.get(), value.var()));
  }
  {
    const ScopedContext context(body.scope.get(), body.mask, /*strict=*/false);
    const State state(body.parameters.begin(), body.parameters.end());
    for (const Value& next : step(state, body.mask)) body.results.push_back(next.var());
    body.results.push_back(condition(state).var());
  }
  const std::vector<Var> results = trace::MakeLoop(body, start, active.var(), {}).results;
  return {results.begin(), results.end()};
}

}  // namespace tracejit::geometry
