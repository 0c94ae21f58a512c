// Keeps one immutable object for each content, so that equal ones compare by address.

#ifndef IR_FUNCTION_INTERNER_H_
#define IR_FUNCTION_INTERNER_H_

#include <algorithm>
#include <cstddef>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "ir/base/short_lock.h"

namespace tracejit {

// `T` has size(), and `==` with its content. Objects that nobody else holds stay for a while, since
// a program's next step usually asks for them again, and for what is cached in them.
template <typename T>
class Interner {
 public:
  // The object that is equal to `wanted`, which `make` gives if there is none.
  template <typename Content, typename Make>
  static std::shared_ptr<const T> Get(size_t hash, const Content& wanted, Make make) {
    [[maybe_unused]] static const bool kForkSafe = HoldAcrossFork<lock_>();
    static auto* const kTable = new Table;
    {
      const std::lock_guard guard(lock_);
      const auto found = kTable->objects.find(hash);
      if (found != kTable->objects.end() && *found->second == wanted) return found->second;
    }
    // Of two with one hash the newer is kept. That costs some sharing, and nothing else.
    std::shared_ptr<const T> object = make();
    std::vector<std::shared_ptr<const T>> dropped = {object};  // They outlive the lock.
    const std::lock_guard guard(lock_);
    if (kTable->size > 2 * kTable->size_in_use + kSpareSize) kTable->DropUnused(dropped);
    kTable->objects[hash].swap(dropped[0]);
    kTable->size += object->size();
    return object;
  }

 private:
  static constexpr size_t kSpareSize = size_t{1} << 17;

  struct Table {
    void DropUnused(std::vector<std::shared_ptr<const T>>& dropped) {
      dropped.reserve(dropped.size() + objects.size());
      size = 0;
      for (auto next = objects.begin(); next != objects.end();) {
        const auto entry = next++;
        if (entry->second.use_count() > 1) {
          size += entry->second->size();
          continue;
        }
        dropped.push_back(std::move(entry->second));
        objects.erase(entry);
      }
      size_in_use = size;
    }

    absl::flat_hash_map<size_t, std::shared_ptr<const T>> objects;
    size_t size = 0;
    size_t size_in_use = 0;
  };

  static inline constinit ShortLock lock_;
};

}  // namespace tracejit

#endif  // IR_FUNCTION_INTERNER_H_
