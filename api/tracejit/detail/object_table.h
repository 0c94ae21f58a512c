// The objects that the lanes of a PointerArray choose from.

#ifndef TRACEJIT_DETAIL_OBJECT_TABLE_H_
#define TRACEJIT_DETAIL_OBJECT_TABLE_H_

#include <tracejit/error.h>

#include <memory>
#include <utility>
#include <vector>

namespace tracejit::inline v0 {
namespace detail {

// It is immutable, and copies share it. Its objects are distinct, and none is null.
class ObjectTable {
 public:
  using Objects = std::vector<std::shared_ptr<const void>>;

  ObjectTable() = default;
  explicit ObjectTable(Objects objects)
      : objects_(objects.empty() ? nullptr : std::make_shared<const Objects>(std::move(objects))) {}

  size_t size() const { return objects_ ? objects_->size() : 0; }
  const std::shared_ptr<const void>& operator[](size_t i) const { return (*objects_)[i]; }

  bool operator==(const ObjectTable& other) const {
    return objects_ == other.objects_ ||
           (objects_ && other.objects_ && *objects_ == *other.objects_);
  }

  // Makes it serve the lanes of both. An empty table has only null lanes, which suit any other.
  void Join(const ObjectTable& other) {
    if (!objects_) objects_ = other.objects_;
    if (!other.objects_ || *this == other) return;
    throw Error(ErrorCode::kType,
                "tracejit: two PointerArrays that were made from different lists of objects cannot "
                "be mixed. Make one from all the objects, and gather both from that.");
  }

 private:
  std::shared_ptr<const Objects> objects_;
};

}  // namespace detail
}  // namespace tracejit::inline v0

#endif  // TRACEJIT_DETAIL_OBJECT_TABLE_H_
