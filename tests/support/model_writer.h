#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "runtime/error_reporter.h"
#include "runtime/interpreter.h"
#include "runtime/model.h"
#include "runtime/op_resolver.h"

namespace gearbox::testing {

// Writes a .tflite file. `fields` are more members of the table concerned, in FlatBuffers' JSON.
// Nothing is checked, so that tests can write bad models.
class ModelWriter {
 public:
  // Each returns a tensor's index in the current subgraph.
  int Tensor(const std::vector<int>& shape, const std::string& fields = "");
  template <typename T>
  int Constant(const std::vector<int>& shape, const std::vector<T>& values,
               const std::string& fields = "") {
    return Stored(shape, {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)},
                  fields);
  }
  int Ints(const std::vector<int32_t>& values);
  int Stored(const std::vector<int>& shape, const std::string& bytes, const std::string& fields);
  // Adds a node with one new float32 output. An op that the schema does not name is a custom one.
  int Op(const std::string& name, const std::vector<int>& inputs, const std::string& fields = "");

  void Node(const std::string& name, const std::vector<int>& inputs,
            const std::vector<int>& outputs, const std::string& fields = "");
  // Returns the buffer's index.
  int Buffer(const std::string& fields);
  ModelWriter& EndSubgraph(const std::vector<int>& inputs, const std::vector<int>& outputs,
                           const std::string& fields = "");
  std::string Finish(const std::string& fields = "version: 3") const;

 private:
  std::vector<std::string> op_names_;
  std::vector<std::string> buffers_ = {"{}"};
  std::vector<std::string> subgraphs_;
  std::vector<std::string> tensors_;
  std::vector<std::string> nodes_;
};

// The fields of a node with options: Options("Add", "fused_activation_function: RELU").
std::string Options(const std::string& table, const std::string& fields);

// A model, and an interpreter for it that has no default delegate unless the resolver gives one.
// Either is null if building failed.
struct Loaded {
  explicit Loaded(std::string file, const tflite::OpResolver* resolver = nullptr);

  tflite::Interpreter* operator->() const { return interpreter.get(); }

  // Fills each float32 input with values that depend on `seed` and on its position, runs, and
  // returns all float32 outputs joined. Empty if the run fails.
  std::vector<float> Run(int seed = 0) const;
  void FillInputs(int seed) const;
  std::vector<float> Outputs() const;

  std::string bytes;
  ErrorCollector errors;
  std::unique_ptr<tflite::FlatBufferModel> model;
  std::unique_ptr<tflite::Interpreter> interpreter;
};

}  // namespace gearbox::testing
