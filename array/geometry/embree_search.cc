#include "array/geometry/embree_search.h"

#include <initializer_list>
#include <vector>

#include "ad/tape/ops.h"
#include "ir/base/error.h"
#include "ir/trace/builder.h"
#include "ir/trace/external.h"

namespace tracejit::geometry {
namespace {

using ad::Value;

enum Query : uint8_t { kIntersect, kOccluded, kNearest };

class SceneCall final : public External {
 public:
  using Method = void (Scene::*)(ExternalRows) const;

  SceneCall(std::shared_ptr<Scene> scene, Method method)
      : scene_(std::move(scene)), method_(method) {}

  void Run(ExternalRows rows) const noexcept override { (*scene_.*method_)(rows); }
  const std::shared_ptr<Scene>& scene() const { return scene_; }

 private:
  std::shared_ptr<Scene> scene_;
  Method method_;
};

std::shared_ptr<Scene> SceneOfHandle(const Var& handle) {
  const auto call = std::dynamic_pointer_cast<const SceneCall>(trace::ObjectOf(handle));
  if (call == nullptr) {
    Fail(ErrorKind::kRuntime,
         "tracejit.geometry.Mesh: the mesh is being updated, or its tree was copied or mixed with "
         "another lane by lane. Choose between meshes with switch().");
  }
  return call->scene();
}

std::vector<Var> Call(const Var& handle, const Value& active, std::initializer_list<Vector> vectors,
                      const Value& limit, uint8_t result_count) {
  std::vector<Var> words;
  for (const Vector& vector : vectors) {
    for (const Value& x : vector) words.push_back(trace::Bitcast(x.var(), Type::kUInt32));
  }
  words.push_back(trace::Bitcast(limit.var(), Type::kUInt32));
  return trace::RecordExternal(handle, active.var(), words, result_count);
}

}  // namespace

EmbreeSearch::Handles EmbreeSearch::MakeHandles(const std::shared_ptr<Scene>& scene) {
  const auto handle = [&](SceneCall::Method method) {
    return trace::MakeHandle(std::make_shared<SceneCall>(scene, method));
  };
  return {handle(&Scene::Intersect), handle(&Scene::Occluded), handle(&Scene::Nearest)};
}

std::shared_ptr<Scene> EmbreeSearch::SceneOf(const Handles& handles) {
  return SceneOfHandle(handles[0]);
}

EmbreeSearch::EmbreeSearch(Handles handles) : handles_(std::move(handles)) {
  // A kernel trusts the address in a handle.
  for (const Var& handle : handles_) {
    if (!handle.is_abstract()) SceneOfHandle(handle);
  }
}

Crossing EmbreeSearch::Intersect(const Ray& ray, const Value& active) const {
  const std::vector<Var> words =
      Call(handles_[kIntersect], active, {ray.origin, ray.direction}, ray.t_max, 5);
  const auto number = [&](size_t i) { return trace::Bitcast(words[i], Type::kFloat32); };
  return {Value(words[0]) > 0, number(1), words[2], number(3), number(4)};
}

Value EmbreeSearch::Occluded(const Ray& ray, const Value& active) const {
  return Value(Call(handles_[kOccluded], active, {ray.origin, ray.direction}, ray.t_max, 1)[0]) > 0;
}

Value EmbreeSearch::Nearest(const Vector& p, const Value& max_distance, const Value& active) const {
  return Call(handles_[kNearest], active, {p}, max_distance, 1)[0];
}

}  // namespace tracejit::geometry
