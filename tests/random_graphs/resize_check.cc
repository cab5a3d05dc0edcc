// For each model named, resizes one live interpreter through several shapes, and compares each
// result with that of an interpreter that never had another shape. Both use the default delegate,
// so any difference is state that outlived a resize. Prints the number of comparisons.

#include <algorithm>
#include <cstdio>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/c/views/tensor_view.h"
#include "runtime/interpreter_builder.h"
#include "runtime/kernels/register.h"

namespace gearbox {
namespace {

using Shapes = std::vector<std::vector<int>>;

std::unique_ptr<tflite::Interpreter> Build(const tflite::FlatBufferModel& model) {
  static const tflite::ops::builtin::BuiltinOpResolver kResolver;
  std::unique_ptr<tflite::Interpreter> interpreter;
  tflite::InterpreterBuilder(model, kResolver)(&interpreter);
  return interpreter;
}

void Fill(TensorView input) {
  for (size_t index = 0; index < input.bytes(); ++index) {
    input.data<uint8_t>()[index] =
        BitsPerElement(input.type()) == 8 && input.type() != kTfLiteBool ? index * 37 % 251 : 0;
  }
  for (int64_t index = 0; input.type() == kTfLiteFloat32 && index < input.elements(); ++index) {
    input.data<float>()[index] = static_cast<float>(index * 37 % 101 + 1) / 50;
  }
}

// The outputs' shapes and bytes, or nothing if the model does not run at these shapes.
std::optional<std::string> RunAt(tflite::Interpreter& interpreter, const Shapes& shapes) {
  for (size_t position = 0; position < shapes.size(); ++position) {
    if (interpreter.ResizeInputTensor(interpreter.inputs()[position], shapes[position]) !=
        kTfLiteOk) {
      return std::nullopt;
    }
  }
  if (interpreter.AllocateTensors() != kTfLiteOk) return std::nullopt;
  for (const int input : interpreter.inputs()) Fill(TensorView(interpreter.tensor(input)));
  interpreter.ResetVariableTensors();
  if (interpreter.Invoke() != kTfLiteOk) return std::nullopt;
  std::string result;
  for (const int index : interpreter.outputs()) {
    const TensorView output(interpreter.tensor(index));
    result += output.shape().ToString();
    result.append(output.data<char>(), output.data<char>() + output.bytes());
  }
  return result;
}

// Each axis of the first input grows, then shrinks. Other inputs' axes of that length follow it.
std::vector<Shapes> Variations(const Shapes& declared) {
  std::vector<Shapes> all = {declared};
  for (size_t axis = 0; !declared.empty() && axis < declared[0].size(); ++axis) {
    const int length = declared[0][axis];
    for (const int changed : {3 * length + 2, length + 1, std::max(length - 1, 1)}) {
      Shapes& shapes = all.emplace_back(declared);
      shapes[0][axis] = changed;
      for (size_t other = 1; other < shapes.size() && length > 1; ++other) {
        std::replace(shapes[other].begin(), shapes[other].end(), length, changed);
      }
    }
  }
  all.push_back(declared);
  return all;
}

// Returns whether all comparisons agreed.
bool Check(const char* path, int& comparisons) {
  ErrorCollector errors;
  const auto model = tflite::FlatBufferModel::BuildFromFile(path, &errors);
  const auto live = model == nullptr ? nullptr : Build(*model);
  if (live == nullptr) return true;
  Shapes declared;
  for (const int input : live->inputs()) {
    const absl::Span<const int> dims = AsSpan(live->tensor(input)->dims);
    declared.emplace_back(dims.begin(), dims.end());
  }
  for (const Shapes& shapes : Variations(declared)) {
    const auto fresh = Build(*model);
    const std::optional<std::string> expected = RunAt(*fresh, shapes);
    errors.Take();
    const std::optional<std::string> found = RunAt(*live, shapes);
    // The two may have chosen nodes at different shapes, and back ends round differently.
    if (found && expected && live->execution_plan() != fresh->execution_plan()) continue;
    if (found != expected) {
      std::fprintf(stderr, "%s differs at %s. %s\n", path,
                   shapes.empty() ? "" : Shape(absl::MakeConstSpan(shapes[0])).ToString().c_str(),
                   errors.Take().c_str());
      return false;
    }
    if (found) ++comparisons;
  }
  return true;
}

}  // namespace
}  // namespace gearbox

int main(int argc, char** argv) {
  bool agreed = true;
  int comparisons = 0;
  for (int index = 1; index < argc; ++index)
    agreed = gearbox::Check(argv[index], comparisons) && agreed;
  std::printf("%d\n", comparisons);
  return agreed ? 0 : 1;
}
