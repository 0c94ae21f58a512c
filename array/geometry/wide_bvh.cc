#include "array/geometry/wide_bvh.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <new>

#include "array/geometry/embree.h"
#include "ir/base/error.h"

namespace tracejit::geometry {
namespace {

// What Embree's builder makes. Its memory belongs to the builder.
struct BuiltNode {
  std::array<const BuiltNode*, kBvhWidth> children = {};
  uint32_t leaf = 0;
};

BuiltNode* NewNode(RTCThreadLocalAllocator allocator) {
  return new (Embree::Get().rtcThreadLocalAlloc(allocator, sizeof(BuiltNode), alignof(BuiltNode)))
      BuiltNode;
}

const BuiltNode* RunBuilder(RTCBVH builder, const HostMesh& mesh) {
  std::vector<RTCBuildPrimitive> primitives(mesh.faces.size());
  for (uint32_t face = 0; face < primitives.size(); ++face) {
    const auto [low, high] = mesh.box(face);
    primitives[face] = {low[0], low[1], low[2], 0, high[0], high[1], high[2], face};
  }
  RTCBuildArguments arguments = rtcDefaultBuildArguments();
  arguments.bvh = builder;
  arguments.maxBranchingFactor = kBvhWidth;
  arguments.maxDepth = kBvhDepth - 1;
  arguments.maxLeafSize = 1;
  arguments.primitives = primitives.data();
  arguments.primitiveCount = arguments.primitiveArrayCapacity = primitives.size();
  arguments.createNode = [](RTCThreadLocalAllocator allocator, unsigned, void*) -> void* {
    return NewNode(allocator);
  };
  arguments.setNodeChildren = [](void* node, void** children, unsigned count, void*) {
    for (unsigned i = 0; i < count; ++i) {
      static_cast<BuiltNode*>(node)->children[i] = static_cast<const BuiltNode*>(children[i]);
    }
  };
  arguments.setNodeBounds = [](void*, const RTCBounds**, unsigned, void*) {};
  arguments.createLeaf = [](RTCThreadLocalAllocator allocator, const RTCBuildPrimitive* faces,
                            size_t, void*) -> void* {
    BuiltNode* node = NewNode(allocator);
    node->leaf = kBvhLeaf | faces[0].primID;
    return node;
  };
  const Embree& embree = Embree::Get();
  const void* root = embree.rtcBuildBVH(&arguments);
  embree.Check();
  return static_cast<const BuiltNode*>(root);
}

// Appends a node and all below it, and gives the link to it.
uint32_t Flatten(const BuiltNode* node, uint32_t depth, std::vector<uint32_t>& links) {
  if (node == nullptr) return 0;
  if (node->leaf != 0) return node->leaf;
  const size_t first = links.size();
  if (depth >= kBvhDepth || first / kBvhWidth >> kBvhNodeBits != 0) {
    Fail(ErrorKind::kValue,
         "tracejit.geometry.Mesh(): the mesh is too large for one tree. Split it.");
  }
  links.resize(first + kBvhWidth);
  for (uint32_t i = 0; i < kBvhWidth; ++i) {
    const uint32_t link = Flatten(node->children[i], depth + 1, links);
    links[first + i] = link;
  }
  return static_cast<uint32_t>(first / kBvhWidth);
}

// A ray that runs along a face of the box then counts as inside it.
Box Padded(Box box) {
  const auto margin = [](float x) {
    return Max(std::abs(x) * std::numeric_limits<float>::epsilon(), 1e-20F);
  };
  for (float& x : box.low) x -= margin(x);
  for (float& x : box.high) x += margin(x);
  return box;
}

}  // namespace

std::vector<uint32_t> BuildBvh(const HostMesh& mesh) {
  const Embree& embree = Embree::Get();
  const EmbreeObject<RTCBVHTy> builder(embree.rtcNewBVH(embree.device), embree.rtcReleaseBVH);
  embree.Check();
  const BuiltNode* root = RunBuilder(builder.get(), mesh);
  const BuiltNode parent = {.children = {root}};
  std::vector<uint32_t> links(kBvhWidth);
  const uint32_t link = Flatten(root->leaf != 0 ? &parent : root, 1, links);
  links[0] = link;
  return links;
}

std::vector<Box> FitBvh(const HostMesh& mesh, absl::Span<const uint32_t> links) {
  std::vector<Box> boxes(links.size());
  for (size_t slot = links.size(); slot-- > 0;) {
    const uint32_t link = links[slot];
    if ((link & kBvhLeaf) != 0) {
      if (!mesh.IsDegenerate(link ^ kBvhLeaf)) boxes[slot] = Padded(mesh.box(link ^ kBvhLeaf));
    } else if (link != 0) {
      for (uint32_t i = 0; i < kBvhWidth; ++i) boxes[slot].Include(boxes[link * kBvhWidth + i]);
    }
  }
  for (Box& box : boxes) {
    if (box.low[0] > box.high[0]) box.low = box.high = {{NAN, NAN, NAN}};
  }
  return boxes;
}

}  // namespace tracejit::geometry
