// Streams and events.

#include <chrono>
#include <memory>
#include <utility>

#include "tests/cuda_driver/driver.h"

namespace cuda_stand_in {
namespace {

using Clock = std::chrono::steady_clock;

// Waiting for the legacy stream also waits for the blocking streams.
Marker EndOf(Stream& stream) {
  if (&stream == &stream.context->legacy_stream() &&
      !stream.context->ImplicitOrder(stream).empty()) {
    stream.Submit(nullptr);
  }
  return stream.End();
}

void Query(const Marker& marker, const Context& context) {
  const bool complete = marker.Poll();
  context.CheckHealthy();
  if (!complete) Fail(CUDA_ERROR_NOT_READY);
}

}  // namespace

extern "C" {

CUresult cuStreamCreate(CUstream* handle, unsigned flags) {
  return Enter(__func__, [&](Driver& driver) {
    Require(flags == CU_STREAM_DEFAULT || flags == CU_STREAM_NON_BLOCKING, "unknown flags");
    Deref(handle) =
        driver.streams.Add(driver.CurrentContext().CreateStream(flags == CU_STREAM_DEFAULT));
  });
}

CUresult cuStreamDestroy(CUstream handle) {
  return Enter(__func__, [&](Driver& driver) { driver.streams.Remove(handle); });
}

CUresult cuStreamSynchronize(CUstream handle) {
  return Enter(__func__, [&](Driver& driver) {
    Stream& stream = driver.StreamOf(handle);
    driver.Wait(EndOf(stream), *stream.context);
  });
}

CUresult cuStreamQuery(CUstream handle) {
  return Enter(__func__, [&](Driver& driver) {
    Stream& stream = driver.StreamOf(handle);
    Query(stream.End(), *stream.context);
  });
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags) {
  return Enter(__func__, [&](Driver& driver) {
    Require(flags == CU_EVENT_WAIT_DEFAULT, "unknown flags");
    driver.StreamOf(stream).Submit(nullptr, driver.events.Get(event).marker);
  });
}

CUresult cuStreamBeginCapture(CUstream handle, CUstreamCaptureMode mode) {
  return Enter(__func__, [&](Driver& driver) {
    Stream& stream = driver.StreamOf(handle);
    if (&stream == &stream.context->legacy_stream()) {
      Fail(CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, "the legacy stream cannot be captured");
    }
    if (stream.capture != Stream::Capture::kNone) Fail(CUDA_ERROR_ILLEGAL_STATE);
    stream.capture = Stream::Capture::kActive;
    stream.captures_globally = mode == CU_STREAM_CAPTURE_MODE_GLOBAL;
  });
}

// It tells whether the capture has survived. The graph that it gives has no nodes.
CUresult cuStreamEndCapture(CUstream handle, CUgraph* graph) {
  return Enter(__func__, [&](Driver& driver) {
    const auto capture = std::exchange(driver.StreamOf(handle).capture, Stream::Capture::kNone);
    Deref(graph) = nullptr;
    if (capture == Stream::Capture::kNone) Fail(CUDA_ERROR_ILLEGAL_STATE);
    if (capture == Stream::Capture::kInvalidated) Fail(CUDA_ERROR_STREAM_CAPTURE_INVALIDATED);
    *graph = driver.graphs.Add({});
  });
}

CUresult cuStreamIsCapturing(CUstream handle, CUstreamCaptureStatus* status) {
  return Enter(__func__, [&](Driver& driver) {
    const Stream::Capture capture = driver.StreamOf(handle).capture;
    Deref(status) = capture == Stream::Capture::kNone     ? CU_STREAM_CAPTURE_STATUS_NONE
                    : capture == Stream::Capture::kActive ? CU_STREAM_CAPTURE_STATUS_ACTIVE
                                                          : CU_STREAM_CAPTURE_STATUS_INVALIDATED;
  });
}

CUresult cuLaunchHostFunc(CUstream stream, CUhostFn function, void* data) {
  return Enter(__func__, [&](Driver& driver) {
    Require(function != nullptr, "the function is null");
    driver.StreamOf(stream).Submit([=] { function(data); });
  });
}

CUresult cuEventCreate(CUevent* handle, unsigned flags) {
  return Enter(__func__, [&](Driver& driver) {
    Require((flags & ~(CU_EVENT_BLOCKING_SYNC | CU_EVENT_DISABLE_TIMING)) == 0, "unknown flags");
    Deref(handle) =
        driver.events.Add({&driver.CurrentContext(), (flags & CU_EVENT_DISABLE_TIMING) == 0});
  });
}

CUresult cuEventDestroy(CUevent handle) {
  return Enter(__func__, [&](Driver& driver) { driver.events.Remove(handle); });
}

CUresult cuEventRecord(CUevent event_handle, CUstream stream_handle) {
  return Enter(__func__, [&](Driver& driver) {
    Stream& stream = driver.StreamOf(stream_handle);
    Event& event = driver.events.Get(event_handle);
    if (event.context != stream.context) {
      Fail(CUDA_ERROR_INVALID_HANDLE, "the event and the stream belong to different contexts");
    }
    if (event.timed) event.time = std::make_shared<Clock::time_point>();
    stream.Submit([time = event.time] {
      if (time) *time = Clock::now();
    });
    event.marker = stream.End();
  });
}

CUresult cuEventQuery(CUevent handle) {
  return Enter(__func__, [&](Driver& driver) {
    const Event& event = driver.events.Get(handle);
    Query(event.marker, *event.context);
  });
}

CUresult cuEventSynchronize(CUevent handle) {
  return Enter(__func__, [&](Driver& driver) {
    const Event& event = driver.events.Get(handle);
    driver.Wait(event.marker, *event.context);
  });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start_handle, CUevent end_handle) {
  return Enter(__func__, [&](Driver& driver) {
    const Event& start = driver.events.Get(start_handle);
    const Event& end = driver.events.Get(end_handle);
    if (!start.time || !end.time) Fail(CUDA_ERROR_INVALID_HANDLE, "an event recorded no time");
    if (!start.marker.is_complete() || !end.marker.is_complete()) Fail(CUDA_ERROR_NOT_READY);
    Deref(milliseconds) = std::chrono::duration<float, std::milli>(*end.time - *start.time).count();
  });
}

}  // extern "C"
}  // namespace cuda_stand_in
