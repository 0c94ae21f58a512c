// Host code that CPU kernels call, such as a ray tracer.
//
// It is pure: a lane's results depend on that lane's arguments alone, and on nothing that changes
// while the object lives. So a call may be skipped, moved, or repeated by a derivative. Kernels
// read the object's address from an array, its handle, and so hold none, and stay valid in every
// process.

#ifndef IR_BASE_EXTERNAL_H_
#define IR_BASE_EXTERNAL_H_

#include <bit>
#include <cstdint>

namespace tracejit {

// A packet's words, in rows. Row 0 is zero in inactive lanes, and the arguments follow it. The
// results take the place of the rows from 0 on, where inactive lanes may get any words.
class ExternalRows {
 public:
  ExternalRows(uint32_t* words, uint32_t stride, uint32_t lanes)
      : words_(words), stride_(stride), lanes_(lanes) {}

  uint32_t lanes() const { return lanes_; }
  uint32_t* row(uint32_t number) const { return words_ + number * stride_; }

  bool is_active(uint32_t lane) const { return words_[lane] != 0; }
  // In an active lane, until result 0 is set: how many of the first results are of any use.
  uint32_t needed_results(uint32_t lane) const { return words_[lane]; }
  template <typename T>
  T argument(uint32_t number, uint32_t lane) const {
    return std::bit_cast<T>(row(1 + number)[lane]);
  }
  template <typename T>
  void set_result(uint32_t number, uint32_t lane, T value) const {
    row(number)[lane] = std::bit_cast<uint32_t>(value);
  }

 private:
  uint32_t* words_;
  uint32_t stride_;
  uint32_t lanes_;
};

class External {
 public:
  // Kernels try to bring this many lanes to a call. It may get any number.
  static constexpr uint32_t kPreferredLanes = 16;

  External() = default;
  External(const External&) = delete;
  External& operator=(const External&) = delete;
  virtual ~External() = default;

  // Runs on any thread, and on many at once.
  virtual void Run(ExternalRows rows) const noexcept = 0;
};

// What element 0 of a handle points to. Compiled code knows only its first member.
struct ExternalTarget {
  void (*run)(const ExternalTarget* self, uint32_t* words, uint32_t stride,
              uint32_t lanes) noexcept;
  const External* object;
};

}  // namespace tracejit

#endif  // IR_BASE_EXTERNAL_H_
