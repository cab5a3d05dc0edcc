// Finds out what a model holds and where it would run, even if it cannot run.

#pragma once

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "acceleration/execution/placement.h"
#include "runtime/interpreter.h"
#include "runtime/kernels/register.h"
#include "runtime/model.h"
#include "tools/model_argument.h"

namespace gearbox::tools {

struct OpUse {
  std::string name;
  int version;
  bool has_kernel;
  int count;  // In all subgraphs.
};

struct Refusal {
  int subgraph;
  int node;
  std::string op;
  std::string reason;
};

// What one plugin makes of the model under empty settings.
struct PluginVerdict {
  std::string plugin;
  std::string error;                  // Empty if its delegate could be applied.
  std::vector<Placement> placements;  // By subgraph; empty after an error.
  std::vector<Refusal> refusals;
};

// The linked plugins that a value of `delegate` selects. The others are no use without settings.
std::vector<std::string> SelfContainedPlugins();

class Inspection {
 public:
  static absl::StatusOr<std::unique_ptr<Inspection>> Open(const ModelArgument& model);

  const tflite::FlatBufferModel& model() const { return *model_; }

  // Never allocated, so its tensors are as the file states them.
  const tflite::Interpreter& interpreter() const { return *interpreter_; }

  // The commonest first.
  std::vector<OpUse> Ops() const;
  // Why the CPU kernels cannot run the model; empty if they can.
  std::string CpuProblem();
  PluginVerdict Try(const std::string& plugin_name);

 private:
  absl::Status Build(std::unique_ptr<tflite::Interpreter>& interpreter);
  absl::Status Apply(PluginVerdict& verdict);

  tflite::ops::builtin::BuiltinOpResolverWithoutDefaultDelegates kernels_;
  ErrorCollector errors_;
  std::shared_ptr<const tflite::FlatBufferModel> model_;
  std::unique_ptr<tflite::Interpreter> interpreter_;
};

}  // namespace gearbox::tools
