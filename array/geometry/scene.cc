#include "array/geometry/scene.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace tracejit::geometry {
namespace {

// Embree traces the rays of a packet one by one, but shares the work of setting them up.
constexpr uint32_t kPacket = 8;
using PacketLanes = std::array<uint32_t, kPacket>;

std::vector<bool> FindDegenerate(const HostMesh& mesh) {
  std::vector<bool> degenerate(mesh.faces.size());
  for (uint32_t face = 0; face < degenerate.size(); ++face)
    degenerate[face] = mesh.IsDegenerate(face);
  return degenerate;
}

std::vector<Quad> LoneFaces(const std::vector<bool>& left_out) {
  std::vector<Quad> quads;
  for (uint32_t face = 0; face < left_out.size(); ++face) {
    if (!left_out[face]) quads.push_back({3 * face, 3 * face});
  }
  return quads;
}

// Whether nothing but this pointer holds the scene.
bool IsIdle(const std::shared_ptr<Scene>& scene) { return scene.use_count() == 1; }

// Packs the active lanes' rays, and calls `trace(valid, rays, lanes, count)` for each packet.
template <typename Trace>
void ForEachPacket(const ExternalRows& rows, Trace trace) {
  for (uint32_t lane = 0; lane < rows.lanes();) {
    PacketLanes lanes = {};
    uint32_t count = 0;
    for (; lane < rows.lanes() && count < kPacket; ++lane) {
      lanes[count] = lane;
      count += rows.is_active(lane) ? 1 : 0;
    }
    if (count == 0) return;

    alignas(32) std::array<int, kPacket> valid;
    RTCRayHit8 packet;
    RTCRay8& rays = packet.ray;
    for (uint32_t i = 0; i < kPacket; ++i) {
      const auto argument = [&, from = lanes[i < count ? i : 0]](uint32_t number) {
        return rows.argument<float>(number, from);
      };
      valid[i] = i < count ? -1 : 0;
      rays.org_x[i] = argument(0);
      rays.org_y[i] = argument(1);
      rays.org_z[i] = argument(2);
      rays.dir_x[i] = argument(3);
      rays.dir_y[i] = argument(4);
      rays.dir_z[i] = argument(5);
      rays.tfar[i] = argument(6);
    }
    std::ranges::fill(rays.tnear, 0.0F);
    std::ranges::fill(rays.time, 0.0F);
    std::ranges::fill(rays.mask, ~0U);
    std::ranges::fill(rays.flags, 0U);
    std::ranges::fill(packet.hit.geomID, RTC_INVALID_GEOMETRY_ID);
    trace(valid.data(), packet, lanes, count);
  }
}

struct NearestSearch {
  const HostMesh& mesh;
  const std::vector<Quad>& quads;
  float squared_distance;
  uint32_t found = 0;

  static bool Visit(RTCPointQueryFunctionArguments* arguments) {
    NearestSearch& self = *static_cast<NearestSearch*>(arguments->userPtr);
    RTCPointQuery& query = *arguments->query;
    const Quad& quad = self.quads[arguments->primID];
    bool is_nearer = false;
    for (const uint32_t face : {quad.first / 3, quad.second / 3}) {
      const float squared =
          Project<float>({{query.x, query.y, query.z}}, self.mesh.corners(face)).squared_distance;
      if (squared > self.squared_distance) continue;
      self.squared_distance = squared;
      self.found = face + 1;
      is_nearer = true;
    }
    if (is_nearer) query.radius = std::sqrt(self.squared_distance);
    return is_nearer;
  }
};

}  // namespace

Scene::Scene(HostMesh mesh, const Stars* stars)
    : embree_(Embree::Get()),
      can_refit_(stars == nullptr),
      mesh_(std::move(mesh)),
      degenerate_(FindDegenerate(mesh_)),
      quads_(can_refit_ ? LoneFaces(degenerate_) : PairFaces(mesh_, *stars, degenerate_)),
      geometry_(embree_.rtcNewGeometry(embree_.device, can_refit_ ? RTC_GEOMETRY_TYPE_TRIANGLE
                                                                  : RTC_GEOMETRY_TYPE_QUAD),
                embree_.rtcReleaseGeometry),
      scene_(embree_.rtcNewScene(embree_.device), embree_.rtcReleaseScene) {
  embree_.Check();
  // Embree's quad (a, b, c, d) has the halves (a, b, d) and (c, d, b).
  quad_vertices_.reserve(quads_.size());
  for (const auto [first, second] : quads_) {
    const uint32_t b = NextCorner(first);
    const uint32_t d = NextCorner(b);
    quad_vertices_.push_back({mesh_.vertex(first), mesh_.vertex(b),
                              mesh_.vertex(second == first ? d : second), mesh_.vertex(d)});
  }
  mesh_.positions.emplace_back();  // Embree reads four floats at a time.

  embree_.rtcSetSceneFlags(scene_.get(), RTC_SCENE_FLAG_ROBUST);  // Those tests are watertight.
  if (can_refit_) {
    // Such a scene is a thin level above the geometry's own tree, which is as good as any.
    embree_.rtcSetSceneFlags(scene_.get(), RTC_SCENE_FLAG_ROBUST | RTC_SCENE_FLAG_DYNAMIC);
    embree_.rtcSetSceneBuildQuality(scene_.get(), RTC_BUILD_QUALITY_LOW);
    embree_.rtcSetGeometryBuildQuality(geometry_.get(), RTC_BUILD_QUALITY_REFIT);
  }
  if (!quads_.empty()) {
    RTCGeometry geometry = geometry_.get();
    embree_.rtcSetSharedGeometryBuffer(geometry, RTC_BUFFER_TYPE_VERTEX, 0, RTC_FORMAT_FLOAT3,
                                       mesh_.positions.data(), 0, sizeof(Point),
                                       mesh_.positions.size() - 1);
    embree_.rtcSetSharedGeometryBuffer(
        geometry, RTC_BUFFER_TYPE_INDEX, 0, can_refit_ ? RTC_FORMAT_UINT3 : RTC_FORMAT_UINT4,
        quad_vertices_.data(), 0, sizeof(quad_vertices_[0]), quads_.size());
    embree_.rtcAttachGeometry(scene_.get(), geometry);
  }
  Commit();
}

void Scene::Commit() {
  if (!quads_.empty()) {
    embree_.rtcUpdateGeometryBuffer(geometry_.get(), RTC_BUFFER_TYPE_VERTEX, 0);
    embree_.rtcCommitGeometry(geometry_.get());
  }
  embree_.rtcCommitScene(scene_.get());
  embree_.Check();
}

bool Scene::Refit(std::vector<Point>& positions) {
  if (!can_refit_) return false;
  // Embree holds the address of the positions, so it is the elements that change places.
  std::ranges::swap_ranges(positions, mesh_.positions);
  for (uint32_t face = 0; face < degenerate_.size(); ++face) {
    if (mesh_.IsDegenerate(face) == degenerate_[face]) continue;
    std::ranges::swap_ranges(positions, mesh_.positions);
    return false;
  }
  Commit();
  return true;
}

std::shared_ptr<Scene> Scene::Move(const std::shared_ptr<Scene>& scene,
                                   std::vector<Point> positions) {
  if (IsIdle(scene) && scene->Refit(positions)) return scene;
  std::shared_ptr<Scene> next;
  {
    const std::lock_guard lock(scene->previous_mutex_);
    next = std::move(scene->previous_);
  }
  if (!IsIdle(next) || !next->Refit(positions)) {
    next = std::make_shared<Scene>(HostMesh{std::move(positions), scene->mesh_.faces});
  }
  if (scene->can_refit_) next->previous_ = scene;
  return next;
}

void Scene::Intersect(ExternalRows rows) const {
  ForEachPacket(rows, [&](const int* valid, RTCRayHit8& packet, const PacketLanes& lanes,
                          uint32_t count) {
    embree_.rtcIntersect8(valid, scene_.get(), &packet, nullptr);
    for (uint32_t i = 0; i < count; ++i) {
      if (packet.hit.geomID[i] == RTC_INVALID_GEOMETRY_ID) {
        rows.set_result(0, lanes[i], 0U);
        continue;
      }
      // In the second half, the coordinates count down from one.
      const Quad& quad = quads_[packet.hit.primID[i]];
      const float u = packet.hit.u[i];
      const float v = packet.hit.v[i];
      const bool is_second = u + v > 1 && quad.second != quad.first;
      const uint32_t corner = is_second ? quad.second : quad.first;
      const Point weights = is_second ? Point{{u + v - 1, 1 - u, 1 - v}} : Point{{1 - u - v, u, v}};
      rows.set_result(0, lanes[i], corner / 3 + 1);
      rows.set_result(1, lanes[i], packet.ray.tfar[i]);
      rows.set_result(2, lanes[i], Max(weights[(4 - corner % 3) % 3], 0));
      rows.set_result(3, lanes[i], Max(weights[(5 - corner % 3) % 3], 0));
    }
  });
}

void Scene::Occluded(ExternalRows rows) const {
  ForEachPacket(
      rows, [&](const int* valid, RTCRayHit8& packet, const PacketLanes& lanes, uint32_t count) {
        embree_.rtcOccluded8(valid, scene_.get(), &packet.ray, nullptr);
        for (uint32_t i = 0; i < count; ++i)
          rows.set_result(0, lanes[i], packet.ray.tfar[i] < 0 ? 1U : 0U);
      });
}

void Scene::Nearest(ExternalRows rows) const {
  for (uint32_t lane = 0; lane < rows.lanes(); ++lane) {
    if (!rows.is_active(lane)) continue;
    const auto argument = [&](uint32_t number) { return rows.argument<float>(number, lane); };
    RTCPointQuery query = {argument(0), argument(1), argument(2), /*time=*/0, argument(3)};
    RTCPointQueryContext context;
    rtcInitPointQueryContext(&context);
    NearestSearch search = {mesh_, quads_, query.radius * query.radius};
    embree_.rtcPointQuery(scene_.get(), &query, &context, &NearestSearch::Visit, &search);
    rows.set_result(0, lane, search.found);
  }
}

}  // namespace tracejit::geometry
