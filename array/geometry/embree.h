// Embree, which is opened at first use from the folder `_embree` beside this code's binary.
//
// Those files are private copies (make_private.sh), so any other Embree, TBB or C++ library may be
// in the process too.

#ifndef ARRAY_GEOMETRY_EMBREE_H_
#define ARRAY_GEOMETRY_EMBREE_H_

#include <memory>

#include "embree4/rtcore.h"

namespace tracejit::geometry {

// clang-format off
#define TRACEJIT_EMBREE_FUNCTIONS(X) \
  X(rtcAttachGeometry) X(rtcBuildBVH) X(rtcCommitGeometry) \
  X(rtcCommitScene) X(rtcGetDeviceError) X(rtcGetErrorString) \
  X(rtcGetSceneBounds) X(rtcIntersect8) X(rtcNewBVH) \
  X(rtcNewDevice) X(rtcNewGeometry) X(rtcNewScene) \
  X(rtcOccluded8) X(rtcPointQuery) \
  X(rtcReleaseBVH) X(rtcReleaseGeometry) X(rtcReleaseScene) \
  X(rtcSetGeometryBuildQuality) X(rtcSetSceneBuildQuality) X(rtcSetSceneFlags) \
  X(rtcSetSharedGeometryBuffer) X(rtcThreadLocalAlloc) X(rtcUpdateGeometryBuffer)
// clang-format on

struct Embree {
  // Throws if the library cannot be loaded.
  static const Embree& Get();

  // Throws if one of this thread's calls has failed since the last time.
  void Check() const;

  RTCDevice device = nullptr;
#define TRACEJIT_EMBREE_POINTER(name) \
  decltype(&::name) name = nullptr;  // NOLINT(bugprone-macro-parentheses)
  TRACEJIT_EMBREE_FUNCTIONS(TRACEJIT_EMBREE_POINTER)
#undef TRACEJIT_EMBREE_POINTER
};

// An object of Embree's, with the function that releases it.
template <typename T>
using EmbreeObject = std::unique_ptr<T, void (*)(T*)>;

}  // namespace tracejit::geometry

#endif  // ARRAY_GEOMETRY_EMBREE_H_
