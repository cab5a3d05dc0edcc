#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "runtime/interpreter.h"

namespace gearbox {
namespace core {
class StateSnapshot;
}
namespace wire {
class Writer;
}

// A copy of a model's variable tensors and resources, which can be put into any interpreter of the
// same model. Until it is saved it is the state of a model that has never run.
class ModelState {
 public:
  explicit ModelState(const tflite::Interpreter& interpreter);
  ModelState(const ModelState& other);
  ModelState& operator=(const ModelState& other);
  ~ModelState();

  bool has_variable_tensors() const;

  // Allocates nothing unless the state has grown since the last call.
  absl::Status Save(const tflite::Interpreter& interpreter);
  // Back to a model that has never run.
  void Clear();
  // What a resize does: the subgraph's variable tensors start again, and resources stay.
  void ResetVariables(int subgraph_index);
  // Allocate the entry points that will be used first, since that resets their variables.
  void Restore(tflite::Interpreter& interpreter) const;

  // For another process that has the same model. Hash tables go apart from the rest, since they may
  // be large and seldom change.
  void EncodeVariables(wire::Writer& out) const;
  std::string EncodeTables() const;
  // As Save and then EncodeVariables, but with one copy, and this object does not change.
  absl::Status EncodeVariablesOf(const tflite::Interpreter& interpreter, wire::Writer& out) const;
  // Saves only the hash tables. False if they have not changed.
  bool SaveTables(const tflite::Interpreter& interpreter);
  // Empty `tables` leave those as they are. False if the bytes are malformed.
  bool Decode(std::string_view variables, std::string_view tables);

 private:
  std::unique_ptr<core::StateSnapshot> snapshot_;
};

}  // namespace gearbox
