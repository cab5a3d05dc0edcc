#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "acceleration/execution/candidate_delegate.h"
#include "acceleration/execution/entry_point.h"
#include "acceleration/execution/placement.h"
#include "acceleration/policy/candidate.h"
#include "configuration/delegate_registry.h"
#include "runtime/interpreter.h"
#include "runtime/model.h"
#include "runtime/op_resolver.h"

namespace gearbox {

// What interpreters are made from. All of it is borrowed, and must outlive them.
struct InterpreterParts {
  const tflite::FlatBufferModel* model = nullptr;
  // Its default delegates are not used, since the candidate decides.
  const tflite::OpResolver* resolver = nullptr;
  const PluginRegistry* registry = &PluginRegistry::Global();
  // The candidate's options and cache folder go on top of these.
  PluginContext plugin_context;
  NodeProfiler* profiler = nullptr;
  RunResources resources = {};
};

// Input shapes by position, where they differ from the model's.
using InputShapes = std::map<size_t, std::vector<int>>;

// An interpreter with one candidate's delegates. Errors keep the kind that the runtime gave them.
// Use it from one thread at a time.
class DelegatedInterpreter {
 public:
  // An interpreter with the CPU kernels alone.
  static absl::StatusOr<std::unique_ptr<DelegatedInterpreter>> Create(
      const InterpreterParts& parts);
  // Creates the candidate's delegates, before the first Allocate. kUnavailable if the back end is.
  absl::Status Use(const InterpreterParts& parts, const Candidate& candidate);
  // Both of these.
  static absl::StatusOr<std::unique_ptr<DelegatedInterpreter>> Create(const InterpreterParts& parts,
                                                                      const Candidate& candidate);

  // The result serves every interpreter of this model. An empty key means the primary subgraph.
  absl::StatusOr<EntryPoint> Find(const std::string& signature);

  // Makes outputs of these tensors of the primary subgraph, before the first Allocate.
  absl::Status ExposeTensors(const std::vector<int>& tensors);

  // Resizes, applies the delegates if this is the first call, and allocates. After a failure the
  // interpreter is only fit to be destroyed.
  absl::Status Allocate(const EntryPoint& entry, const InputShapes& shapes);
  // kCancelled only if the parts' StopToken asks for that.
  absl::Status Invoke(const EntryPoint& entry);

  // Frees working memory, and keeps the variables. Before an entry point's tensors are used again,
  // it needs UndoTrim, which costs nothing otherwise.
  void TrimMemory();
  absl::Status UndoTrim(const EntryPoint& entry);

  TfLiteTensor& input(const EntryPoint& entry, size_t position) const {
    return *interpreter_->tensor(entry.subgraph_index, entry.inputs[position].tensor_index);
  }
  TfLiteTensor& output(const EntryPoint& entry, size_t position) const {
    return *interpreter_->tensor(entry.subgraph_index, entry.outputs[position].tensor_index);
  }

  // What the candidate's own delegate holds.
  Placement placement(int subgraph_index = 0) const;
  // Whether there is a delegate, and it holds nothing in any subgraph.
  bool IsIdle() const;
  // How many nodes of a subgraph the delegate for leftovers holds.
  int CountLeftoversDelegated(int subgraph_index = 0) const;
  PlacementReport Report(int entry_subgraph) const;
  bool LeavesInputsIntact() const;
  // For each of the model's own nodes in that subgraph, whether it lies in a delegate that has not
  // promised to update in place.
  std::vector<bool> NodesThatNeedOwnMemory(const EntryPoint& entry) const;
  // For errors of kernels that were called directly.
  void ForgetErrors() { Check(kTfLiteOk).IgnoreError(); }
  tflite::Interpreter& interpreter() const { return *interpreter_; }
  // No other interpreter of this process has the same, and none has 0.
  uint64_t id() const { return id_; }

 private:
  DelegatedInterpreter() = default;
  absl::Status ApplyDelegates(const EntryPoint& entry);
  absl::Status Check(TfLiteStatus status);

  static inline std::atomic<uint64_t> last_id{0};

  const uint64_t id_ = ++last_id;
  ErrorCollector errors_;
  std::unique_ptr<CandidateDelegate> delegate_;
  std::unique_ptr<CandidateDelegate> for_leftovers_;
  std::unique_ptr<tflite::Interpreter> interpreter_;
  std::vector<tflite::SignatureRunner*> signatures_;  // By subgraph.
  const StopToken* stop_ = nullptr;
  std::vector<bool> is_trimmed_;  // By subgraph. Empty until the first trim.
  bool applied_ = false;
};

}  // namespace gearbox
