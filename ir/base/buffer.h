// The memory of an evaluated array.

#ifndef IR_BASE_BUFFER_H_
#define IR_BASE_BUFFER_H_

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "ir/base/ref.h"

namespace tracejit {

// A subclass owns the memory and frees it in its destructor, which runs on any thread, with none
// of the library's locks held.
class Buffer : public RefCounted<Buffer> {
 public:
  // A buffer of the library's own has room for a multiple of this many elements, so that kernels
  // need no masks to load and store its last packet.
  static constexpr size_t kPadding = 64;

  enum class Origin : uint8_t {
    kOwn,       // Padded, aligned to 64 bytes, and written in place once it has a single user.
    kBorrowed,  // Somebody else's: aligned to its element only, and never written.
  };

  Buffer(void* data, size_t size, Origin origin) : data_(data), size_(size), origin_(origin) {}
  virtual ~Buffer() = default;

  // An address on the backend's device.
  void* data() const { return data_; }
  // In bytes, without the padding.
  size_t size() const { return size_; }
  bool is_borrowed() const { return origin_ == Origin::kBorrowed; }

  // Whether an evaluation that has yet to end will give it its address, contents and fault: see
  // backends/runtime/backlog.h. Such an evaluation pins its buffers. A pin is a reference, but is
  // gone before any later evaluation runs, and so does not count among the owners.
  bool is_promised() const { return is_promised_.load(std::memory_order_acquire); }
  bool is_pinned() const { return pins_.load() != 0; }
  void Pin() const {
    Retain();
    ++pins_;
  }
  void Unpin() const {
    --pins_;
    Release();
  }
  // It may be too high while such an evaluation runs. Counting and Pin() need the graph's lock.
  uint32_t owner_count() const {
    const uint32_t references = use_count();
    return references - pins_.load();
  }

  // Why the contents are wrong, if an access out of range went into them. It is set before the
  // buffer is shared.
  const std::shared_ptr<const std::string>& fault() const { return fault_; }
  void set_fault(std::shared_ptr<const std::string> fault) { fault_ = std::move(fault); }

 protected:
  // For a promised buffer.
  explicit Buffer(size_t size)
      : data_(nullptr), size_(size), origin_(Origin::kOwn), is_promised_(true) {}
  void KeepPromise(void* data) {
    data_ = data;
    is_promised_.store(false, std::memory_order_release);
  }

 private:
  void* data_;
  size_t size_;
  Origin origin_;
  std::atomic<bool> is_promised_ = false;
  mutable std::atomic<uint32_t> pins_ = 0;
  std::shared_ptr<const std::string> fault_;
};

}  // namespace tracejit

#endif  // IR_BASE_BUFFER_H_
