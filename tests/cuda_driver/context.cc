#include "tests/cuda_driver/context.h"

#include <algorithm>
#include <cstdio>
#include <new>
#include <utility>

namespace cuda_stand_in {
namespace {

// A real queue is finite too: a program that never waits is made to.
constexpr size_t kMaxQueuedWork = 4096;

const Stream* running_stream = nullptr;

void Follow(Stream& stream, const Marker& marker) {
  if (marker.stream == nullptr) return;
  Predecessors merged = stream.predecessors ? *stream.predecessors : Predecessors();
  const auto note = [&](uint64_t id, uint64_t count) { merged[id] = std::max(merged[id], count); };
  note(marker.stream->id, marker.count);
  if (marker.predecessors) {
    for (const auto& [id, count] : *marker.predecessors) note(id, count);
  }
  stream.predecessors = std::make_shared<const Predecessors>(std::move(merged));
}

}  // namespace

void Report(const char* source, const Fault& fault) {
  if (fault.message.empty()) return;
  std::fprintf(stderr, "CUDA stand-in: %s: %s\n", source, fault.message.c_str());
}

bool Marker::is_complete() const { return stream == nullptr || stream->completed >= count; }

bool Marker::FollowsRunningWork() const {
  if (running_stream == nullptr) return true;
  if (running_stream == stream.get()) return running_stream->completed < count;
  return predecessors && predecessors->contains(running_stream->id) &&
         running_stream->completed < predecessors->at(running_stream->id);
}

void Marker::Complete() const {
  while (!is_complete()) {
    const Stream::Work& work = stream->queue.front();
    for (const Marker& earlier : work.after) earlier.Complete();
    CUresult& error = stream->context->error;
    running_stream = stream.get();
    try {
      if (work.run && error == CUDA_SUCCESS) work.run();
    } catch (const Fault& fault) {
      Report("on the device", fault);
      error = fault.result;
    } catch (const std::bad_alloc&) {
      error = CUDA_ERROR_OUT_OF_MEMORY;
    }
    running_stream = nullptr;
    stream->queue.pop_front();
    ++stream->completed;
  }
}

bool Marker::Poll() const {
  if (is_complete()) return true;
  if (!std::exchange(stream->queue[count - 1 - stream->completed].polled, true)) return false;
  Complete();
  return true;
}

Stream::Stream(Context* context, bool blocking) : context(context), blocking(blocking) {
  static uint64_t last_id = 0;
  id = ++last_id;
}

void Stream::Submit(std::function<void()> run, Marker after) {
  if (capture == Capture::kInvalidated) Fail(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
  if (capture == Capture::kActive) {
    if (after.stream == nullptr) return;
    capture = Capture::kInvalidated;
    Fail(CUDA_ERROR_STREAM_CAPTURE_ISOLATION, "a captured stream waits for work outside of it");
  }
  if (this == &context->legacy_stream() &&
      context->InvalidateCaptures([](const Stream& other) { return other.blocking; })) {
    Fail(CUDA_ERROR_STREAM_CAPTURE_IMPLICIT, "the legacy stream is used during a capture");
  }
  if (queue.size() >= kMaxQueuedWork) Marker{shared_from_this(), completed + 1}.Complete();
  Work work{context->ImplicitOrder(*this), std::move(run)};
  if (!after.is_complete()) work.after.push_back(std::move(after));
  for (const Marker& earlier : work.after) Follow(*this, earlier);
  queue.push_back(std::move(work));
}

Stream& Context::PerThreadStream() {
  std::shared_ptr<Stream>& stream = per_thread_[std::this_thread::get_id()];
  if (stream == nullptr) stream = CreateStream(/*blocking=*/true);
  return *stream;
}

std::shared_ptr<Stream> Context::CreateStream(bool blocking) {
  std::erase_if(streams_, [](const auto& s) { return s.use_count() == 1 && s->queue.empty(); });
  return streams_.emplace_back(std::make_shared<Stream>(this, blocking));
}

std::vector<Marker> Context::ImplicitOrder(const Stream& stream) {
  std::vector<Marker> markers;
  if (&stream == legacy_.get()) {
    for (const std::shared_ptr<Stream>& other : streams_) {
      if (other->blocking && !other->queue.empty()) markers.push_back(other->End());
    }
  } else if (stream.blocking && !legacy_->queue.empty()) {
    markers.push_back(legacy_->End());
  }
  return markers;
}

Marker Context::EndOfAll() {
  std::vector<Marker> ends = {legacy_->End()};
  for (const std::shared_ptr<Stream>& stream : streams_) ends.push_back(stream->End());
  const std::shared_ptr<Stream> observer = CreateStream(/*blocking=*/false);
  for (Marker& end : ends) observer->Submit(nullptr, std::move(end));
  return observer->End();
}

bool Context::InvalidateCaptures(const std::function<bool(const Stream&)>& conflicts) {
  bool found = false;
  for (const std::shared_ptr<Stream>& stream : streams_) {
    if (stream->capture == Stream::Capture::kNone || !conflicts(*stream)) continue;
    stream->capture = Stream::Capture::kInvalidated;
    found = true;
  }
  return found;
}

// Consumers tend to be made after producers, so this order is the likelier to expose a missing
// wait.
void Context::CompleteAll() {
  for (size_t i = streams_.size(); i-- > 0;) streams_[i]->End().Complete();
  legacy_->End().Complete();
}

void Context::Reset() {
  error = CUDA_ERROR_CONTEXT_IS_DESTROYED;  // Makes the work be skipped.
  CompleteAll();
  error = CUDA_SUCCESS;
}

void Context::CheckHealthy() const {
  if (error != CUDA_SUCCESS) Fail(error);
}

}  // namespace cuda_stand_in
