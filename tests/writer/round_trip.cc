// round_trip MODE FOLDER...
//
// Each folder has model.tflite, and for each input input_N.shape and input_N.bin. Prints a line for
// each folder: "ok", or what went wrong. The modes:
//
//   whole    The model, written from an allocated interpreter, must give the same bits.
//   slices   So must three models of a third of the nodes each, run one after another.
//   compare  So must copy.tflite, which is in the folder.
//   copy     Writes copy.tflite without preparing the nodes, so any op and options will do.

#include <algorithm>
#include <fstream>
#include <iostream>
#include <iterator>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "base/file.h"
#include "base/status_macros.h"
#include "runtime/c/views/tensor_view.h"
#include "runtime/writer/model_writer.h"
#include "tests/support/model_writer.h"

namespace gearbox::testing {
namespace {

constexpr size_t kMaxFileBytes = size_t{1} << 30;

struct Value {
  bool operator==(const Value& other) const {
    return type == other.type && shape == other.shape && bytes == other.bytes;
  }

  TfLiteType type = kTfLiteNoType;
  std::vector<int> shape;
  std::string bytes;
};
using Values = std::vector<Value>;

// Has a kernel that does nothing for every op.
class AnyOp : public tflite::MutableOpResolver {
 public:
  AnyOp() {
    kernel_.invoke = [](TfLiteContext*, TfLiteNode*) { return kTfLiteOk; };
  }
  const TfLiteRegistration* FindOp(tflite::BuiltinOperator, int) const override { return &kernel_; }
  const TfLiteRegistration* FindOp(const char*, int) const override { return &kernel_; }

 private:
  TfLiteRegistration kernel_{};
};

absl::Status Check(Loaded& model, bool succeeded) {
  return succeeded ? absl::OkStatus() : Invalid(model.errors.Take());
}

absl::Status Allocate(Loaded& model, const Values& inputs) {
  GEARBOX_RETURN_IF_ERROR(Check(model, model.interpreter != nullptr));
  if (inputs.size() != model->inputs().size()) return Invalid("the number of inputs differs");
  for (size_t position = 0; position < inputs.size(); ++position) {
    const TfLiteStatus status =
        model->ResizeInputTensor(model->inputs()[position], inputs[position].shape);
    GEARBOX_RETURN_IF_ERROR(Check(model, status == kTfLiteOk));
  }
  return Check(model, model->AllocateTensors() == kTfLiteOk);
}

Value ValueOf(TfLiteTensor* raw) {
  const TensorView tensor(raw);
  const absl::Span<const int> shape = AsSpan(raw->dims);
  const size_t bytes =
      raw->type == kTfLiteString ? raw->bytes : BytesFor(raw->type, tensor.elements());
  return {raw->type, {shape.begin(), shape.end()}, {raw->data.raw, raw->data.raw + bytes}};
}

absl::StatusOr<Values> Run(Loaded& model, const Values& inputs) {
  GEARBOX_RETURN_IF_ERROR(Allocate(model, inputs));
  for (size_t position = 0; position < inputs.size(); ++position) {
    TfLiteTensor* tensor = model->input_tensor(position);
    const std::string& bytes = inputs[position].bytes;
    TfLiteTensorRealloc(bytes.size(), tensor);
    if (tensor->bytes != bytes.size()) return Invalid("input ", position, " has another size");
    std::copy(bytes.begin(), bytes.end(), tensor->data.raw);
  }
  GEARBOX_RETURN_IF_ERROR(Check(model, model->Invoke() == kTfLiteOk));
  Values outputs;
  for (const int index : model->outputs()) outputs.push_back(ValueOf(model->tensor(index)));
  return outputs;
}

std::vector<NodeToWrite> NodesOf(const Loaded& model) {
  std::vector<NodeToWrite> nodes;
  for (const int index : model->execution_plan()) {
    const auto* node = model->node_and_registration(index);
    nodes.push_back({&node->first, &node->second});
  }
  return nodes;
}

absl::StatusOr<std::string> WriteWhole(const Loaded& model) {
  const TfLiteContext& context = *model->subgraph_context(0);
  const std::vector<NodeToWrite> nodes = NodesOf(model);
  absl::StatusOr<std::string> file = WriteModel(context, nodes, model->inputs(), model->outputs());
  const auto can_write = [&context](NodeToWrite node) { return CanWrite(context, node); };
  if (file.ok() != std::all_of(nodes.begin(), nodes.end(), can_write)) {
    return Invalid("CanWrite disagrees with WriteModel, which says ", file.status().ToString());
  }
  return file;
}

// Each slice gives all that its nodes write. What the host computed while preparing is passed on as
// a constant, and the rest as inputs.
absl::StatusOr<Values> RunSlices(const Loaded& host, const Values& inputs) {
  std::map<int, Value> values;
  for (size_t position = 0; position < inputs.size(); ++position) {
    values[host->inputs()[position]] = inputs[position];
  }
  const std::vector<NodeToWrite> all = NodesOf(host);
  for (size_t third = 0; third < 3; ++third) {
    const size_t begin = all.size() * third / 3;
    const auto nodes = absl::MakeSpan(all).subspan(begin, all.size() * (third + 1) / 3 - begin);
    std::set<int> cut;
    std::vector<int> written;
    for (const NodeToWrite& node : nodes) {
      for (const int index : AsSpan(node.node->inputs)) {
        if (values.count(index) > 0 && !TensorView(host->tensor(index)).is_known_early())
          cut.insert(index);
      }
      for (const int index : AsSpan(node.node->outputs)) written.push_back(index);
    }
    // For the outputs that no node writes.
    if (third == 2) written.insert(written.end(), host->outputs().begin(), host->outputs().end());
    for (const int index : written) {
      if (values.count(index) > 0) cut.insert(index);
    }
    const std::vector<int> read(cut.begin(), cut.end());
    GEARBOX_ASSIGN_OR_RETURN(std::string file,
                             WriteModel(*host->subgraph_context(0), nodes, read, written));
    Values given;
    for (const int index : read) given.push_back(values[index]);
    Loaded slice(std::move(file));
    GEARBOX_ASSIGN_OR_RETURN(const Values results, Run(slice, given));
    for (size_t position = 0; position < written.size(); ++position)
      values[written[position]] = results[position];
  }
  Values outputs;
  for (const int index : host->outputs()) outputs.push_back(values[index]);
  return outputs;
}

absl::StatusOr<Values> ReadInputs(const std::string& folder) {
  Values inputs;
  while (true) {
    const std::string stem = absl::StrCat(folder, "/input_", inputs.size());
    std::ifstream shape(stem + ".shape");
    if (!shape) return inputs;
    Value& input = inputs.emplace_back();
    input.shape.assign(std::istream_iterator<int>(shape), {});
    GEARBOX_ASSIGN_OR_RETURN(input.bytes, ReadFile(stem + ".bin", kMaxFileBytes));
  }
}

absl::Status Copy(const std::string& file, const std::string& path) {
  const AnyOp resolver;
  Loaded host(file, &resolver);
  GEARBOX_RETURN_IF_ERROR(Check(host, host.interpreter != nullptr));
  GEARBOX_ASSIGN_OR_RETURN(const std::string copy, WriteWhole(host));
  std::ofstream(path, std::ios::binary) << copy;
  return absl::OkStatus();
}

absl::Status Try(const std::string& mode, const std::string& folder) {
  const std::string copy_path = folder + "/copy.tflite";
  GEARBOX_ASSIGN_OR_RETURN(const std::string file,
                           ReadFile(folder + "/model.tflite", kMaxFileBytes));
  if (mode == "copy") return Copy(file, copy_path);

  GEARBOX_ASSIGN_OR_RETURN(const Values inputs, ReadInputs(folder));
  Loaded host(file);
  GEARBOX_RETURN_IF_ERROR(At("the original", Allocate(host, inputs)));
  Values actual;
  if (mode == "slices") {
    GEARBOX_ASSIGN_OR_RETURN(actual, RunSlices(host, inputs));
  } else {
    GEARBOX_ASSIGN_OR_RETURN(
        std::string bytes, mode == "whole" ? WriteWhole(host) : ReadFile(copy_path, kMaxFileBytes));
    Loaded copy(std::move(bytes));
    GEARBOX_ASSIGN_OR_RETURN(actual, Run(copy, inputs));
  }
  GEARBOX_ASSIGN_OR_RETURN(const Values expected, Run(host, inputs));
  return actual == expected ? absl::OkStatus() : Invalid("the outputs differ");
}

}  // namespace
}  // namespace gearbox::testing

int main(int count, char** words) {
  for (int index = 2; index < count; ++index) {
    const absl::Status status = gearbox::testing::Try(words[1], words[index]);
    std::string line(status.ok() ? "ok" : status.message());
    std::replace(line.begin(), line.end(), '\n', ' ');
    std::cout << line << '\n';
  }
}
