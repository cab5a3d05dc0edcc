#pragma once

#include <cstdint>

namespace tflite {
inline namespace gearbox_abi {

// LiteRT's interface for profilers. An interpreter calls it on the thread that runs the model, with
// one OPERATOR_INVOKE_EVENT around each node of the execution plan. The tag is the op's name, and
// the two numbers are the indices of the node and of its subgraph. The events of a control-flow
// op's subgraphs lie inside its own. Events of the other types come only from the app.
class Profiler {
 public:
  // NOLINTBEGIN(readability-identifier-naming): LiteRT's spelling.
  enum class EventType {
    DEFAULT = 1,
    OPERATOR_INVOKE_EVENT = 2,
    DELEGATE_OPERATOR_INVOKE_EVENT = 4,
    DELEGATE_PROFILED_OPERATOR_INVOKE_EVENT = 8,
    GENERAL_RUNTIME_INSTRUMENTATION_EVENT = 16,
    TELEMETRY_EVENT = 32,
    TELEMETRY_REPORT_SETTINGS = 64,
    TELEMETRY_DELEGATE_EVENT = 128,
    TELEMETRY_DELEGATE_REPORT_SETTINGS = 256,
  };
  // NOLINTEND(readability-identifier-naming)

  virtual ~Profiler() = default;

  // Returns a handle for EndEvent. The interpreter's tags last as long as it does.
  virtual uint32_t BeginEvent(const char* tag, EventType type, int64_t metadata,
                              int64_t extra_metadata) = 0;
  uint32_t BeginEvent(const char* tag, EventType type, int64_t metadata) {
    return BeginEvent(tag, type, metadata, 0);
  }

  virtual void EndEvent(uint32_t handle) = 0;
  // With numbers that were not known when the event began.
  virtual void EndEvent(uint32_t handle, int64_t /*metadata*/, int64_t /*extra_metadata*/) {
    EndEvent(handle);
  }

  // An event that was timed elsewhere.
  virtual void AddEvent(const char* /*tag*/, EventType /*type*/, uint64_t /*microseconds*/,
                        int64_t /*metadata*/, int64_t /*extra_metadata*/) {}
  void AddEvent(const char* tag, EventType type, uint64_t microseconds, int64_t metadata) {
    AddEvent(tag, type, microseconds, metadata, 0);
  }
  virtual void AddEventWithData(const char* /*tag*/, EventType /*type*/, const void* /*data*/) {}
};

}  // namespace gearbox_abi
}  // namespace tflite
