#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "acceleration/candidates.h"
#include "acceleration/entry_point.h"
#include "acceleration/lenient_resolver.h"
#include "acceleration/placement.h"
#include "configuration/delegate_registry.h"
#include "runtime/c/views/tensor_view.h"
#include "runtime/interpreter.h"
#include "runtime/model.h"
#include "runtime/op_resolver.h"

namespace gearbox {

enum class Outcome : uint8_t { kOk, kUnavailable, kCompilationError, kExecutionError };

// "ok", "unavailable", "compilation_error" or "execution_error".
const char* OutcomeName(Outcome outcome);

struct Attempt {
  std::string candidate;
  Outcome outcome;
  std::string reason;  // Empty for a success, unless the delegate took no node.
};

// A model under a bare TFLiteSettings or ComputeSettings: Open, ResizeInput as needed, Prepare
// once, then Run. A back end's failure is an error unless the matching fallback flag is set.
// After a failure of Prepare or Run, only attempts() may be called. Not thread-safe.
class ConfiguredModel {
 public:
  struct Options {
    std::string signature;           // Empty for the primary subgraph.
    std::optional<int> num_threads;  // Replaces the thread counts in the settings.
    PluginContext plugin_context;
    NodeProfiler* profiler = nullptr;
    const PluginRegistry* registry = &PluginRegistry::Global();
  };

  // `resolver` and what `options` points at must outlive the result. The resolver's default
  // delegates are not used, since the settings decide.
  static absl::StatusOr<std::unique_ptr<ConfiguredModel>> Open(const std::string& path,
                                                               const tflite::OpResolver& resolver,
                                                               const Settings& settings,
                                                               Options options);

  const EntryPoint& entry_point() const { return entry_point_; }
  // A fallback replaces the interpreter, so do not keep these across Prepare or Run.
  const tflite::Interpreter& interpreter() const { return *interpreter_; }
  TensorView input(size_t position) const { return Tensor(entry_point_.inputs[position]); }
  TensorView output(size_t position) const { return Tensor(entry_point_.outputs[position]); }

  // Takes effect in Prepare, before any delegate sees the graph.
  void ResizeInput(size_t position, const Shape& shape) { input_shapes_[position] = shape; }

  // Applies the first candidate that works, and allocates the tensors.
  absl::Status Prepare();

  // Calls `fill_inputs` and invokes the model; a fallback does both again, with variables reset.
  // Returns the time that the successful invocation alone took.
  absl::StatusOr<std::chrono::nanoseconds> Run(absl::FunctionRef<absl::Status()> fill_inputs);

  // Each candidate tried so far. The last is the one in use.
  const std::vector<Attempt>& attempts() const { return attempts_; }
  // Of the primary subgraph, under the candidate in use.
  Placement placement() const { return FindPlacement(*interpreter_, delegate_.get()); }

 private:
  ConfiguredModel(std::string path, const tflite::OpResolver& resolver, const Settings& settings,
                  Options options);

  TensorView Tensor(const Port& port) const {
    return TensorView(interpreter_->tensor(entry_point_.subgraph_index, port.tensor_index));
  }
  absl::Status Check(TfLiteStatus status);
  absl::Status BuildInterpreter();
  absl::Status CreateDelegateFor(const Candidate& candidate);
  absl::Status Allocate();
  Attempt Try(const Candidate& candidate);
  absl::Status TryRemaining(bool past_failures);
  absl::Status Failure() const;

  std::string path_;
  LenientResolver resolver_;
  Options options_;
  CandidateList list_;
  EntryPoint entry_point_;
  std::map<size_t, Shape> input_shapes_;
  std::vector<Attempt> attempts_;
  // Each of these needs the ones before it.
  ErrorCollector errors_;
  std::unique_ptr<tflite::FlatBufferModel> model_;
  std::unique_ptr<PluginRegistry::Plugin> plugin_;
  tflite::TfLiteDelegatePtr delegate_ = NullDelegate();
  std::unique_ptr<tflite::Interpreter> interpreter_;
  tflite::SignatureRunner* signature_ = nullptr;
};

}  // namespace gearbox
