// What stands behind the C API's TfLiteInterpreter.
//
// An app for LiteRT looks at tensors, and resizes them, before anything is allocated. A Runner is
// set up as it opens, and a model's own shapes may be placeholders that no back end accepts. So the
// app's tensors belong to a tflite::Interpreter that only describes the model, and is never
// allocated or run. The runner opens at the first AllocateTensors, with the shapes of that moment.

#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "absl/status/statusor.h"
#include "acceleration/runner.h"
#include "bindings/litert_api/c/model.h"
#include "bindings/litert_api/c/options.h"
#include "bindings/litert_api/c/subgraph_tensors.h"
#include "runtime/interpreter.h"

struct TfLiteInterpreter {
 public:
  using SubgraphTensors = gearbox::litert_api::SubgraphTensors;

  // Reports why it fails, and gives null.
  static std::unique_ptr<TfLiteInterpreter> Create(const TfLiteModel* model,
                                                   TfLiteInterpreterOptions options);

  // Do not allocate or run it.
  tflite::Interpreter& description() const { return *description_; }
  // Reports a failure, and gives its code.
  TfLiteStatus Check(const absl::Status& status) { return options_.reporter.Check(status); }

  SubgraphTensors& primary() { return *primary_; }
  // For a key that description() accepts.
  SubgraphTensors& TensorsOfSignature(const char* key);

  absl::Status Allocate(SubgraphTensors& tensors);
  absl::Status Invoke(SubgraphTensors& tensors);
  // From any thread. False unless the options allow it.
  bool Cancel() const;
  void ResetState();
  absl::Status AddDelegate(TfLiteDelegate* delegate);

  // Null before the runner has opened. It lasts until the next call.
  const char* Record();

 private:
  TfLiteInterpreter(const TfLiteModel& model, TfLiteInterpreterOptions options);

  TfLiteStatus Describe();
  absl::Status Open(const SubgraphTensors& first);

  const std::shared_ptr<const tflite::FlatBufferModel> model_;
  TfLiteInterpreterOptions options_;
  std::unique_ptr<tflite::Interpreter> description_;
  bool has_all_kernels_ = true;
  std::map<int, SubgraphTensors> subgraphs_;  // By index.
  SubgraphTensors* primary_ = nullptr;
  std::string record_;

  std::unique_ptr<gearbox::PluginRegistry> registry_;
  mutable std::mutex runner_mutex_;  // Held to change `runner_`, and by Cancel to use it.
  std::unique_ptr<gearbox::Runner> runner_;
};
