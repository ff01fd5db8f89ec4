// The runtime API: streams, events and graph capture.
#include <map>
#include <mutex>
#include <utility>

#include "tools/simulated_gpu/cuda/runtime/calls.hpp"

// NOLINTBEGIN(readability-*): the parameters are not named as in CUDA's headers.
namespace caulk::simulated_gpu {
namespace {

using CaptureId = unsigned long long;  // NOLINT(google-runtime-int): CUDA's type.

// The simulated device forbids events on a capturing stream, as a rule for allocators. A program
// may use them to fork a capture, so those are kept here.
struct Captures {
  static Captures& get() {
    static auto* const captures = new Captures;
    return *captures;
  }

  template <typename Key>
  static CaptureId find(const std::map<Key, CaptureId>& map, Key key) {
    const auto entry = map.find(key);
    return entry == map.end() ? 0 : entry->second;
  }

  std::mutex mutex;
  CaptureId last = 0;
  std::map<cudaStream_t, CaptureId> streams;
  std::map<cudaEvent_t, CaptureId> events;
};

CaptureId capture_on(cudaStream_t stream) {
  Captures& captures = Captures::get();
  const std::lock_guard lock(captures.mutex);
  return Captures::find(captures.streams, stream);
}

template <typename Body>
cudaError_t with_event(cudaEvent_t handle, Body body) {
  const EventHandle event = EventHandle::from(handle);
  return runtime_call(
      [&] { in_context(event.device, [&](Device& each) { body(each, event.event); }); });
}

cudaError_t describe_capture(cudaStream_t stream, cudaStreamCaptureStatus* status, CaptureId* id) {
  const CaptureId capture = capture_on(stream);
  *status = capture != 0 ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
  if (id != nullptr) *id = capture;
  return cudaSuccess;
}

}  // namespace

CAULK_CUDA_API cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) {
  return runtime_call([&] { *stream = Machine::get().create_stream(current_device()).native(); });
}

CAULK_CUDA_API cudaError_t cudaStreamCreate(cudaStream_t* stream) {
  return cudaStreamCreateWithFlags(stream, 0);
}

CAULK_CUDA_API cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned flags, int) {
  return cudaStreamCreateWithFlags(stream, flags);
}

CAULK_CUDA_API cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  return runtime_call([&] { Machine::get().destroy_stream(stream); });
}

CAULK_CUDA_API cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return runtime_call([&] {
    in_context(device_of(stream), [&](Device& each) { each.synchronize_stream(stream); });
  });
}

// A program may poll until the answer is yes, so the work ends at once.
CAULK_CUDA_API cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return cudaStreamSynchronize(stream);
}

// No kernel has anything to hand to the host, so a callback need not wait for one.
CAULK_CUDA_API cudaError_t cudaLaunchHostFunc(cudaStream_t stream, cudaHostFn_t function,
                                              void* data) {
  if (capture_on(stream) == 0) function(data);
  return cudaSuccess;
}

CAULK_CUDA_API cudaError_t cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t callback,
                                                 void* data, unsigned) {
  callback(stream, cudaSuccess, data);
  return cudaSuccess;
}

CAULK_CUDA_API cudaError_t cudaStreamGetId(cudaStream_t stream, unsigned long long* id) {
  *id = Stream(stream).is_legacy() ? 0 : Stream(stream).handle();
  return cudaSuccess;
}

CAULK_CUDA_API cudaError_t cudaStreamGetPriority(cudaStream_t, int* priority) {
  *priority = 0;
  return cudaSuccess;
}

CAULK_CUDA_API cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  return runtime_call([&] {
    const Event made =
        in_context(current_device(), [](Device& each) { return each.create_event(); });
    *event = EventHandle{current_device(), made}.as<cudaEvent_t>();
  });
}

CAULK_CUDA_API cudaError_t cudaEventCreate(cudaEvent_t* event) {
  return cudaEventCreateWithFlags(event, 0);
}

CAULK_CUDA_API cudaError_t cudaEventDestroy(cudaEvent_t event) {
  return with_event(event, [](Device& device, Event each) { device.destroy_event(each); });
}

CAULK_CUDA_API cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  Captures& captures = Captures::get();
  const std::lock_guard lock(captures.mutex);
  if ((captures.events[event] = Captures::find(captures.streams, stream)) != 0) return cudaSuccess;
  captures.events.erase(event);
  Polling::of_this_thread().note_record();
  return with_event(event, [&](Device& device, Event each) { device.record_event(each, stream); });
}

CAULK_CUDA_API cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream,
                                                    unsigned) {
  return cudaEventRecord(event, stream);
}

CAULK_CUDA_API cudaError_t cudaEventQuery(cudaEvent_t event) {
  return with_event(event, [](Device& device, Event each) {
    Polling& polling = Polling::of_this_thread();
    // A watcher's yes finishes nothing, so the moment at which it asks changes no allocation.
    if (device.is_finished(each) || polling.only_watches()) return;
    if (!polling.has_waited_enough()) refuse(kNotReady);
    device.synchronize_event(each);
  });
}

CAULK_CUDA_API cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t, cudaEvent_t) {
  *milliseconds = 1;
  return cudaSuccess;
}

CAULK_CUDA_API cudaError_t cudaEventSynchronize(cudaEvent_t event) {
  return with_event(event, [](Device& device, Event each) { device.synchronize_event(each); });
}

CAULK_CUDA_API cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned) {
  Captures& captures = Captures::get();
  const std::lock_guard lock(captures.mutex);
  if (const CaptureId capture = Captures::find(captures.events, event)) {
    if (captures.streams.emplace(stream, capture).second) {
      gpu(device_of(stream)).begin_capture(stream, CaptureMode::kRelaxed);
    }
    return cudaSuccess;
  }
  return runtime_call([&] {
    in_context(device_of(stream),
               [&](Device& device) { device.order_after(stream, EventHandle::from(event).event); });
  });
}

CAULK_CUDA_API cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  Captures& captures = Captures::get();
  const std::lock_guard lock(captures.mutex);
  return runtime_call([&] {
    gpu(device_of(stream)).begin_capture(stream, static_cast<CaptureMode>(mode));
    captures.streams[stream] = ++captures.last;
  });
}

CAULK_CUDA_API cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  Captures& captures = Captures::get();
  const std::lock_guard lock(captures.mutex);
  const CaptureId capture = Captures::find(captures.streams, stream);
  bool is_valid = capture != 0;
  std::erase_if(captures.events, [&](const auto& entry) { return entry.second == capture; });
  std::erase_if(captures.streams, [&](const auto& entry) {
    if (entry.second == capture) is_valid &= gpu(device_of(entry.first)).end_capture(entry.first);
    return entry.second == capture;
  });
  *graph = is_valid ? reinterpret_cast<cudaGraph_t>(capture) : nullptr;
  return runtime_call([&] {
    if (!is_valid) refuse(kCaptureInvalidated);
  });
}

CAULK_CUDA_API cudaError_t cudaStreamIsCapturing(cudaStream_t stream,
                                                 cudaStreamCaptureStatus* status) {
  return describe_capture(stream, status, nullptr);
}

CAULK_CUDA_API cudaError_t cudaStreamGetCaptureInfo_v2(cudaStream_t stream,
                                                       cudaStreamCaptureStatus* status,
                                                       CaptureId* id) {
  return describe_capture(stream, status, id);
}

CAULK_CUDA_API cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream,
                                                    cudaStreamCaptureStatus* status, CaptureId* id,
                                                    cudaGraph_t* graph, const cudaGraphNode_t**,
                                                    const cudaGraphEdgeData**, size_t*) {
  if (graph != nullptr) *graph = reinterpret_cast<cudaGraph_t>(capture_on(stream));
  return describe_capture(stream, status, id);
}

CAULK_CUDA_API cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  *mode = static_cast<cudaStreamCaptureMode>(
      gpu(0).exchange_capture_mode(static_cast<CaptureMode>(*mode)));
  return cudaSuccess;
}

CAULK_CUDA_API cudaError_t cudaGraphGetNodes(cudaGraph_t, cudaGraphNode_t*, size_t* count) {
  *count = 1;
  return cudaSuccess;
}

CAULK_CUDA_API cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                                unsigned long long) {
  *executable = reinterpret_cast<cudaGraphExec_t>(graph);
  return cudaSuccess;
}

CAULK_CUDA_API cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable,
                                                         cudaGraph_t graph,
                                                         unsigned long long flags) {
  return cudaGraphInstantiate(executable, graph, flags);
}

CAULK_CUDA_API cudaError_t cudaGraphLaunch(cudaGraphExec_t, cudaStream_t stream) {
  return runtime_call([&] { launch_on(stream); });
}

}  // namespace caulk::simulated_gpu
// NOLINTEND(readability-*)
