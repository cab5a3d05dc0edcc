// For each model named, prints a line with the ops that are left of it after the graph rewrites.
// Fails if the result breaks a promise of Rewrite().

#include <cstdio>
#include <memory>
#include <set>
#include <utility>

#include "base/status_macros.h"
#include "delegates/graph/rewrite.h"
#include "runtime/c/views/op_name.h"
#include "runtime/interpreter_builder.h"
#include "runtime/kernels/register.h"

namespace gearbox::graph {
namespace {

// Follows nodes in order, and checks that each reads only what exists.
struct Walk {
  absl::Status Visit(const Node& node) {
    if (!indices.insert(node.index()).second) return Invalid("two nodes are ", node.index());
    for (int position = 0; position < node.input_count(); ++position) {
      const Value input = node.input(position);
      if (input.present() && !input.is_constant() && written.count(input.index()) == 0) {
        return Invalid("node ", node.index(), " reads the unwritten tensor ", input.index());
      }
    }
    for (const Node& part : node.parts()) GEARBOX_RETURN_IF_ERROR(Visit(part));
    for (const int output : node.output_indices()) {
      if (written.insert(output).second != node.parts().empty()) {
        return Invalid("tensor ", output, " is not written exactly once");
      }
    }
    return absl::OkStatus();
  }

  std::set<int> written;
  std::set<int> indices;
};

class Lister : public PartitionKernel {
 public:
  explicit Lister(Partition partition) : partition_(std::move(partition)) {}

  absl::Status Prepare() override { return absl::OkStatus(); }

  absl::Status Invoke() override {
    const Partition rewritten = Rewrite(partition_);
    Walk walk{{rewritten.inputs.begin(), rewritten.inputs.end()}};
    for (const Node* node : rewritten.nodes) {
      GEARBOX_RETURN_IF_ERROR(walk.Visit(*node));
      TfLiteRegistration op = {};
      op.builtin_code = node->code();
      op.custom_name = node->custom_name().c_str();
      std::printf("%s ", OpName(op).c_str());
    }
    for (const int output : partition_.outputs) {
      if (walk.written.count(output) == 0) return Invalid("output ", output, " is not written");
    }
    return absl::OkStatus();
  }

 private:
  Partition partition_;
};

class TakesAll : public BackEnd, public Compiler {
  absl::StatusOr<std::unique_ptr<Compiler>> NewCompiler(TfLiteContext* /*context*/) override {
    return std::make_unique<TakesAll>();
  }
  absl::Status Check(const Node& /*node*/) override { return absl::OkStatus(); }
  std::unique_ptr<PartitionKernel> CreateKernel(Partition partition) override {
    return std::make_unique<Lister>(std::move(partition));
  }
};

bool List(const char* path) {
  static const tflite::ops::builtin::BuiltinOpResolver kResolver;
  const auto model = tflite::FlatBufferModel::BuildFromFile(path);
  const auto delegate = MakeDelegate(std::make_unique<TakesAll>(), {"Lister"});
  std::unique_ptr<tflite::Interpreter> interpreter;
  return model != nullptr &&
         tflite::InterpreterBuilder(*model, kResolver)(&interpreter) == kTfLiteOk &&
         interpreter->ModifyGraphWithDelegate(delegate.get()) == kTfLiteOk &&
         interpreter->AllocateTensors() == kTfLiteOk && interpreter->Invoke() == kTfLiteOk;
}

}  // namespace
}  // namespace gearbox::graph

int main(int argc, char** argv) {
  for (int index = 1; index < argc; ++index) {
    if (!gearbox::graph::List(argv[index])) {
      std::fprintf(stderr, "in %s\n", argv[index]);
      return 1;
    }
    std::printf("\n");
  }
  return 0;
}
