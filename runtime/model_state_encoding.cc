// The part of ModelState that takes it to another process. It is apart from the rest so that only
// an app which isolates a back end links it.

#include <algorithm>

#include "base/status_macros.h"
#include "base/wire.h"
#include "runtime/c/views/element_type.h"
#include "runtime/core/state_snapshot.h"
#include "runtime/model_state.h"

namespace gearbox {
namespace wire {

using core::Resources;

constexpr TfLiteType kHighestType = kTfLiteFloat8E5M2;

// Kernels trust a value's size, so each is checked against its type.

static void Code(Coder& coder, Resources::Variable& variable) {
  std::vector<int64_t> dims(variable.shape.begin(), variable.shape.end());
  coder.Enum(variable.type, kHighestType);
  coder(dims, variable.bytes);
  if (!coder.is_reading()) return;
  variable.shape = Shape(absl::MakeConstSpan(dims));
  coder.Require(variable.shape.Check().ok() &&
                variable.bytes.size() == BytesFor(variable.type, variable.shape.elements()));
}

static void Code(Coder& coder, Resources::HashTable& table) {
  using Entries = Resources::HashTable::Entries;
  coder.Enum(table.key_type, kHighestType);
  coder.Enum(table.value_type, kHighestType);
  bool is_imported = table.entries != nullptr;
  coder(is_imported);
  if (!is_imported) return;
  if (coder.is_reading()) table.entries = std::make_shared<Entries>();
  coder(const_cast<Entries&>(*table.entries));
  for (const auto& [key, value] : *table.entries) {
    coder.Require(table.value_type == kTfLiteString ||
                  value.size() == BytesFor(table.value_type, 1));
  }
}

// Without the hash tables.
static void Code(Coder& coder, Resources& resources) {
  coder(resources.variable_keys, resources.variables, resources.variable_bytes,
        resources.initializers_run);
}

}  // namespace wire

void ModelState::EncodeVariables(wire::Writer& out) const {
  for (const auto& saved : snapshot_->tensors_) out.Write(saved.dims, saved.bytes);
  out.Write(snapshot_->resources_);
}

std::string ModelState::EncodeTables() const {
  return wire::Encode(snapshot_->resources_.hash_tables);
}

absl::Status ModelState::EncodeVariablesOf(const tflite::Interpreter& interpreter,
                                           wire::Writer& out) const {
  core::Program& program = *interpreter.program_;
  for (const auto& saved : snapshot_->tensors_) {
    core::TensorTable& tensors = program.subgraph(saved.subgraph)->tensors();
    GEARBOX_RETURN_IF_ERROR(tensors.CopyFromBufferHandleIfStale(saved.index));
    const TfLiteTensor& tensor = tensors[saved.index];
    out.Write(std::vector<int>(AsSpan(tensor.dims).begin(), AsSpan(tensor.dims).end()),
              std::string_view(tensor.data.raw, tensor.data.raw == nullptr ? 0 : tensor.bytes));
  }
  out.Write(program.resources);
  return absl::OkStatus();
}

bool ModelState::SaveTables(const tflite::Interpreter& interpreter) {
  const auto& now = interpreter.program_->resources.hash_tables;
  auto& saved = snapshot_->resources_.hash_tables;
  const auto is_same = [](const auto& a, const auto& b) {
    return a.first == b.first && a.second.entries == b.second.entries;
  };
  if (std::equal(now.begin(), now.end(), saved.begin(), saved.end(), is_same)) return false;
  saved = now;
  return true;
}

bool ModelState::Decode(std::string_view variables, std::string_view tables) {
  wire::Reader in(variables);
  for (auto& saved : snapshot_->tensors_) in(saved.dims, saved.bytes);
  in(snapshot_->resources_);
  if (in.Finished() &&
      (tables.empty() || wire::Decode(tables, snapshot_->resources_.hash_tables))) {
    return true;
  }
  Clear();
  return false;
}

}  // namespace gearbox
