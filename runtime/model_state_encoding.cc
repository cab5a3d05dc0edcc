// The part of ModelState that takes it to another process. It is apart from the rest so that only
// an app which isolates a back end links it.

#include <algorithm>

#include "base/status_macros.h"
#include "base/wire.h"
#include "runtime/core/state_snapshot.h"
#include "runtime/model_state.h"

namespace gearbox {
namespace {

using core::Resources;

constexpr int kLastType = 31;

std::string_view ViewOf(const std::vector<char>& bytes) { return {bytes.data(), bytes.size()}; }

void Read(wire::Reader& in, std::vector<char>& bytes) {
  const std::string_view view = in.View();
  bytes.assign(view.begin(), view.end());
}

void WriteVariables(const Resources& resources, wire::Writer& out) {
  out.Count(resources.variable_keys.size());
  for (const auto& [names, key] : resources.variable_keys) {
    out.Text(names.first);
    out.Text(names.second);
    out.Number(key);
  }
  out.Count(resources.variables.size());
  for (const auto& [key, variable] : resources.variables) {
    out.Number(key);
    out.Number(variable.type);
    out.Count(variable.shape.rank());
    for (const int64_t dim : variable.shape) out.Number(dim);
    out.Text(ViewOf(variable.bytes));
  }
  out.Count(resources.variable_bytes);
  out.Count(resources.initializers_run.size());
  for (const int subgraph : resources.initializers_run) out.Number(subgraph);
}

void ReadVariables(wire::Reader& in, Resources& resources) {
  resources.variable_keys.clear();
  for (size_t left = in.Count(); left > 0; --left) {
    std::pair<std::string, std::string> names = {in.Text(), in.Text()};
    resources.variable_keys[std::move(names)] = in.Int();
  }
  resources.variables.clear();
  for (size_t left = in.Count(); left > 0; --left) {
    Resources::Variable& variable = resources.variables[in.Int()];
    variable.type = static_cast<TfLiteType>(in.UpTo(kLastType));
    for (size_t axes = in.Count(); axes > 0; --axes) variable.shape.Append(in.Number());
    Read(in, variable.bytes);
  }
  resources.variable_bytes = in.Number();
  const std::vector<int> initializers = in.Ints();
  resources.initializers_run = {initializers.begin(), initializers.end()};
}

void ReadTables(wire::Reader& in, Resources& resources) {
  resources.hash_tables.clear();
  for (size_t left = in.Count(); left > 0; --left) {
    Resources::HashTable& table = resources.hash_tables[in.Int()];
    table.key_type = static_cast<TfLiteType>(in.UpTo(kLastType));
    table.value_type = static_cast<TfLiteType>(in.UpTo(kLastType));
    if (!in.Flag()) continue;
    const auto entries = std::make_shared<Resources::HashTable::Entries>();
    for (size_t pairs = in.Count(); pairs > 0; --pairs) {
      std::string key = in.Text();
      entries->emplace_hint(entries->end(), std::move(key), in.Text());
    }
    table.entries = entries;
  }
}

}  // namespace

void ModelState::EncodeVariables(wire::Writer& out) const {
  for (const auto& saved : snapshot_->tensors_) {
    out.Ints(saved.dims);
    out.Text(ViewOf(saved.bytes));
  }
  WriteVariables(snapshot_->resources_, out);
}

std::string ModelState::EncodeTables() const {
  wire::Writer out;
  out.Count(snapshot_->resources_.hash_tables.size());
  for (const auto& [key, table] : snapshot_->resources_.hash_tables) {
    out.Number(key);
    out.Number(table.key_type);
    out.Number(table.value_type);
    out.Flag(table.entries != nullptr);
    if (table.entries == nullptr) continue;
    out.Count(table.entries->size());
    for (const auto& [name, value] : *table.entries) {
      out.Text(name);
      out.Text(value);
    }
  }
  return out.Take();
}

absl::Status ModelState::EncodeVariablesOf(const tflite::Interpreter& interpreter,
                                           wire::Writer& out) const {
  core::Program& program = *interpreter.program_;
  for (const auto& saved : snapshot_->tensors_) {
    core::TensorTable& tensors = program.subgraph(saved.subgraph)->tensors();
    GEARBOX_RETURN_IF_ERROR(tensors.CopyFromBufferHandleIfStale(saved.index));
    const TfLiteTensor& tensor = tensors[saved.index];
    out.Ints(AsSpan(tensor.dims));
    out.Text({tensor.data.raw, tensor.data.raw == nullptr ? 0 : tensor.bytes});
  }
  WriteVariables(program.resources, out);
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
  for (auto& saved : snapshot_->tensors_) {
    saved.dims = in.Ints();
    Read(in, saved.bytes);
  }
  ReadVariables(in, snapshot_->resources_);
  wire::Reader tables_in(tables);
  if (!tables.empty()) ReadTables(tables_in, snapshot_->resources_);
  return in.Finished() && tables_in.Finished();
}

}  // namespace gearbox
