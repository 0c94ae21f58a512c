// A device's primary context and its streams.
//
// Work runs only when the host waits for it, and then only that work and what it was ordered after.
// So whatever a program forgot to wait for has not happened.

#ifndef TESTS_CUDA_DRIVER_CONTEXT_H_
#define TESTS_CUDA_DRIVER_CONTEXT_H_

#include <cstdint>
#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <thread>
#include <vector>

#include "tests/cuda_driver/fault.h"

namespace cuda_stand_in {

class Context;
struct Stream;

// For other streams, by their ids: how many pieces of their work some work is ordered after.
using Predecessors = std::map<uint64_t, uint64_t>;

// The first `count` pieces of work of a stream. Without a stream it is complete.
struct Marker {
  std::shared_ptr<Stream> stream;
  uint64_t count = 0;
  std::shared_ptr<const Predecessors> predecessors = nullptr;

  bool is_complete() const;
  // Whether the marked work comes after that which is running now, on any hardware.
  bool FollowsRunningWork() const;
  // Runs the work. A Fault in it becomes the error of its context.
  void Complete() const;
  // False the first time that incomplete work is asked about, and then completes it, so that both
  // a program that polls and one that assumes success show their behaviour.
  bool Poll() const;
};

struct Stream : std::enable_shared_from_this<Stream> {
  struct Work {
    std::vector<Marker> after;
    std::function<void()> run;
    bool polled = false;
  };

  enum class Capture : uint8_t { kNone, kActive, kInvalidated };

  Stream(Context* context, bool blocking);

  Marker End() { return {shared_from_this(), completed + queue.size(), predecessors}; }
  // `run` may be empty. Under capture it is dropped.
  void Submit(std::function<void()> run, Marker after = {});

  Context* context;
  bool blocking;  // Ordered with the legacy stream.
  std::deque<Work> queue;
  uint64_t completed = 0;
  uint64_t id;
  std::shared_ptr<const Predecessors> predecessors;  // Of the newest work.
  Capture capture = Capture::kNone;
  bool captures_globally = false;
};

class Context {
 public:
  int device = 0;
  int retain_count = 0;
  // The first fault in the context's work. Later work is skipped, and later calls return it.
  CUresult error = CUDA_SUCCESS;

  Stream& legacy_stream() { return *legacy_; }
  Stream& PerThreadStream();
  std::shared_ptr<Stream> CreateStream(bool blocking);

  // The unfinished work that new work on `stream` follows by the rules of the legacy stream.
  std::vector<Marker> ImplicitOrder(const Stream& stream);
  // The end of all work in all streams.
  Marker EndOfAll();
  // Makes the captures for which `conflicts` holds fail. Gives whether there were any.
  bool InvalidateCaptures(const std::function<bool(const Stream&)>& conflicts);
  void CompleteAll();
  // Drops all work and the error.
  void Reset();
  // Throws the error, if there is one.
  void CheckHealthy() const;

 private:
  std::shared_ptr<Stream> legacy_ = std::make_shared<Stream>(this, true);
  std::vector<std::shared_ptr<Stream>> streams_;  // All others.
  std::map<std::thread::id, std::shared_ptr<Stream>> per_thread_;
};

// Writes a fault's message, if it has one, to standard error.
void Report(const char* source, const Fault& fault);

}  // namespace cuda_stand_in

#endif  // TESTS_CUDA_DRIVER_CONTEXT_H_
