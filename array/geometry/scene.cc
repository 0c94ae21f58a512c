#include "array/geometry/scene.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <span>
#include <tuple>
#include <utility>

#include "array/geometry/ray_batch.h"

namespace tracejit::geometry {
namespace {

using Mask = decltype(RayPacket::valid);
constexpr Mask kAll = {-1, -1, -1, -1, -1, -1, -1, -1};
alignas(32) constexpr Mask kFirstHalf = {-1, -1, -1, -1, 0, 0, 0, 0};
constexpr Mask kSecondHalf = {0, 0, 0, 0, -1, -1, -1, -1};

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

// The face, and the coordinates in it, of a point in a quad. Branches here would be mispredicted.
std::tuple<uint32_t, float, float> Locate(const Quad& quad, float u, float v) {
  // In the second half, the coordinates count down from one.
  const size_t half =
      static_cast<size_t>(u + v > 1) & static_cast<size_t>(quad.second != quad.first);
  const uint32_t corner = std::array{quad.first, quad.second}[half];
  const std::array<Point, 2> weights = {{{{1 - u - v, u, v}}, {{u + v - 1, 1 - u, 1 - v}}}};
  const auto weight = [&](uint32_t k) { return std::abs(weights[half][(3 + k - corner % 3) % 3]); };
  return {corner / 3, weight(1), weight(2)};
}

struct NearestSearch {
  const HostMesh& mesh;
  const std::vector<Quad>& quads;
  const std::vector<QuadVertices>& quad_vertices;
  float squared_limit;
  float best_rank = squared_limit;
  uint32_t found = 0;

  // Whether the quad lies beyond a plane that touches the ball around `p` which is left to search.
  // That is a much closer bound than a box, where the surface is oblique to the axes.
  bool IsOutOfReach(const Point& p, uint32_t quad) const {
    const auto to = [&](size_t k) { return mesh.positions[quad_vertices[quad][k]] - p; };
    const Point across = to(1) + to(3);
    const float least = Min(Min(Dot(to(0), across), Dot(to(1), across)),
                            Min(Dot(to(2), across), Dot(to(3), across)));
    return double{least} * std::abs(least) > 1.00001 * best_rank * Dot(across, across);
  }

  bool Improve(const Point& p, uint32_t face) {
    const float rank = Rank(Project(p, mesh.corners(face)), squared_limit);
    if (rank > best_rank) return false;
    best_rank = rank;
    found = face + 1;
    return true;
  }

  [[gnu::flatten]] static bool Visit(RTCPointQueryFunctionArguments* arguments) {
    NearestSearch& self = *static_cast<NearestSearch*>(arguments->userPtr);
    RTCPointQuery& query = *arguments->query;
    const Point p = {{query.x, query.y, query.z}};
    // Embree has tested only the box of a whole leaf.
    if (self.IsOutOfReach(p, arguments->primID)) return false;

    const Quad& quad = self.quads[arguments->primID];
    bool is_nearer = self.Improve(p, quad.first / 3);
    if (quad.second != quad.first) is_nearer |= self.Improve(p, quad.second / 3);
    if (is_nearer) query.radius = std::sqrt(self.best_rank);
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
  RTCBounds bounds;
  embree_.rtcGetSceneBounds(scene_.get(), &bounds);
  const Box box = {{{bounds.lower_x, bounds.lower_y, bounds.lower_z}},
                   {{bounds.upper_x, bounds.upper_y, bounds.upper_z}}};
  // Finding the free cells would take longer than a refit.
  free_space_ = FreeSpace(box, mesh_.positions,
                          std::span(quad_vertices_).first(can_refit_ ? 0 : quads_.size()));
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
  for (RayBatch batch(rows, free_space_.grid(), mesh_.faces.size()); batch.Next();) {
    // Looking the faces up tends to miss the cache.
    const bool locates = batch.needed_results() > 2 && !quads_.empty();
    for (RayPacket& packet : batch.packets()) {
      if (!batch.has_rays(packet)) continue;
      embree_.rtcIntersect8(packet.valid.data(), scene_.get(), &packet.data, nullptr);
    }
    for (RayPacket& packet : batch.packets()) {
      RTCHit8& hits = packet.data.hit;
      if (locates && batch.has_rays(packet)) {
        for (uint32_t i = 0; i < RayPacket::kSize; ++i) {
          std::tie(hits.primID[i], hits.u[i], hits.v[i]) =
              Locate(quads_[hits.primID[i]], hits.u[i], hits.v[i]);
        }
        batch.Store(packet, 2, hits.primID);
        batch.Store(packet, 3, hits.u);
        batch.Store(packet, 4, hits.v);
      }
      // The only geometry has the number zero, and a miss that of minus one.
      for (uint32_t& number : hits.geomID) ++number;
      batch.Store(packet, 0, hits.geomID);
      batch.Store(packet, 1, packet.data.ray.tfar);
    }
  }
}

void Scene::Occluded(ExternalRows rows) const {
  for (RayBatch batch(rows, free_space_.grid(), mesh_.faces.size()); batch.Next();) {
    for (RayPacket& packet : batch.packets()) {
      if (!batch.has_rays(packet)) continue;
      // Embree would trace a full packet as a whole, with other rounding than its rays get alone.
      if (std::memcmp(&packet.valid, &kAll, sizeof(Mask)) == 0) {
        embree_.rtcOccluded8(kFirstHalf.data(), scene_.get(), &packet.data.ray, nullptr);
        packet.valid = kSecondHalf;
      }
      embree_.rtcOccluded8(packet.valid.data(), scene_.get(), &packet.data.ray, nullptr);
    }
    for (const RayPacket& packet : batch.packets()) {
      std::array<uint32_t, RayPacket::kSize> is_blocked;
      std::ranges::transform(packet.data.ray.tfar, is_blocked.begin(),
                             [](float t) { return t < 0 ? 1U : 0U; });
      batch.Store(packet, 0, is_blocked.data());
    }
  }
}

void Scene::Nearest(ExternalRows rows) const {
  for (uint32_t lane = 0; lane < rows.lanes(); ++lane) {
    if (!rows.is_active(lane)) continue;
    const auto argument = [&](uint32_t number) { return rows.argument<float>(number, lane); };
    RTCPointQuery query = {argument(0), argument(1), argument(2), /*time=*/0, argument(3)};
    RTCPointQueryContext context;
    rtcInitPointQueryContext(&context);
    NearestSearch search = {mesh_, quads_, quad_vertices_, query.radius * query.radius};
    embree_.rtcPointQuery(scene_.get(), &query, &context, &NearestSearch::Visit, &search);
    rows.set_result(0, lane, search.found);
  }
}

}  // namespace tracejit::geometry
