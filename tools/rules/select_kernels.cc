// Behind gearbox_kernels. Writes to `table` those rows of op_table.inc that each `model` needs, and
// the row of each `op`.

#include <algorithm>
#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_replace.h"
#include "base/file.h"
#include "base/status_macros.h"
#include "configuration/encoding/spelling.h"
#include "runtime/bundle/listing.h"
#include "runtime/loader/model_file.h"
#include "schema/model_generated.h"
#include "tools/rules/arguments.h"
#include "tools/rules/function_files.h"

namespace gearbox::rules {
namespace {

struct Row {
  absl::string_view name;  // As a model has it.
  bool is_custom;
  int highest_version;
  const char* text;
};

constexpr Row kRows[] = {
#define GEARBOX_BUILTIN_OP(name, highest_version) \
  {#name, false, highest_version, "GEARBOX_BUILTIN_OP(" #name ", " #highest_version ")\n"},
#define GEARBOX_CUSTOM_OP(name, model_name) \
  {model_name, true, 1, "GEARBOX_CUSTOM_OP(" #name ", " #model_name ")\n"},
#include "runtime/kernels/op_table.inc"
#undef GEARBOX_BUILTIN_OP
#undef GEARBOX_CUSTOM_OP
};

struct Selection {
  std::set<const Row*> rows;
  // Whether FULLY_CONNECTED needs more than AddPackedFullyConnected gives.
  bool has_whole_fully_connected = false;
};

// A custom op that has no row is the app's own, or Flex's.
void AddOperator(const tflite::OperatorCode& op, const std::string& path, Selection& selection) {
  const auto code = static_cast<tflite::BuiltinOperator>(
      std::max<int32_t>(op.deprecated_builtin_code(), op.builtin_code()));
  const bool is_custom = code == tflite::BuiltinOperator_CUSTOM;
  const std::string name =
      is_custom ? flatbuffers::GetString(op.custom_code()) : tflite::EnumNameBuiltinOperator(code);
  bool is_served = is_custom;
  for (const Row& row : kRows) {
    if (row.is_custom != is_custom || row.name != name) continue;
    selection.rows.insert(&row);
    is_served |= op.version() <= row.highest_version;
  }
  if (is_served) return;
  Warn(absl::StrCat(path, ": Gearbox has no kernel for version ", op.version(), " of ",
                    name.empty() ? absl::StrCat("builtin op ", static_cast<int>(code)) : name,
                    "; the app must bring one, or a delegate that takes it"));
}

// Converters leave entries in operator_codes that no node uses.
absl::StatusOr<std::set<uint32_t>> UsedCodes(const tflite::Model& model) {
  std::set<uint32_t> used;
  if (model.subgraphs() == nullptr) return used;
  for (const tflite::SubGraph* subgraph : *model.subgraphs()) {
    if (subgraph->operators() == nullptr) continue;
    for (const tflite::Operator* node : *subgraph->operators()) {
      if (node->opcode_index() >= flatbuffers::VectorLength(model.operator_codes())) {
        return Invalid("a node has operator code ", node->opcode_index(), ", which is not there");
      }
      used.insert(node->opcode_index());
    }
  }
  return used;
}

// It errs towards yes: any tensor of scales counts, whichever op reads it.
bool NeedsWholeFullyConnected(const tflite::SubGraph* subgraph) {
  for (size_t index = 0; index < loader::SizeOf(subgraph->tensors()); ++index) {
    const auto* quantization = subgraph->tensors()->Get(index)->quantization();
    if (quantization != nullptr && quantization->details() != nullptr) return true;
  }
  for (size_t index = 0; index < loader::SizeOf(subgraph->operators()); ++index) {
    const auto* options =
        subgraph->operators()->Get(index)->builtin_options_as_FullyConnectedOptions();
    if (options != nullptr && loader::SizeOf(options->quant_spec()) > 0) return true;
  }
  return false;
}

absl::Status AddModel(const std::string& place, std::string_view bytes, Selection& selection) {
  const std::string aligned(bytes);
  GEARBOX_RETURN_IF_ERROR(loader::VerifyModel(aligned));
  const tflite::Model& model = *tflite::GetModel(aligned.data());
  GEARBOX_ASSIGN_OR_RETURN(const std::set<uint32_t> used, UsedCodes(model));
  for (const uint32_t index : used) {
    AddOperator(*model.operator_codes()->Get(index), place, selection);
  }
  if (model.subgraphs() != nullptr) {
    selection.has_whole_fully_connected |=
        std::any_of(model.subgraphs()->begin(), model.subgraphs()->end(), NeedsWholeFullyConnected);
  }
  return absl::OkStatus();
}

// A model, or every model of a bundle.
absl::Status AddFile(const std::string& path, Selection& selection) {
  GEARBOX_ASSIGN_OR_RETURN(const HeldBytes whole, Hold(MappedFile::Open(path.c_str())));
  if (!bundle::IsBundle(whole.bytes)) return AddModel(path, whole.bytes, selection);
  GEARBOX_ASSIGN_OR_RETURN(const std::vector<bundle::PackedFile> files, bundle::List(whole));
  bool has_models = false;
  for (const bundle::PackedFile& file : files) {
    if (!file.is_model) continue;
    has_models = true;
    const absl::StatusOr<HeldBytes> model = bundle::Contents(file);
    const std::string place = absl::StrCat(path, ": ", file.name);
    GEARBOX_RETURN_IF_ERROR(
        At(file.name, model.ok() ? AddModel(place, model->bytes, selection) : model.status()));
  }
  return has_models ? absl::OkStatus() : bundle::FindModel(files, "").status();
}

absl::Status AddNamed(const std::string& name, Selection& selection) {
  std::vector<absl::string_view> names;
  for (const Row& row : kRows) {
    if (row.name == name) {
      selection.rows.insert(&row);
      selection.has_whole_fully_connected |= name == "FULLY_CONNECTED";
      return absl::OkStatus();
    }
    names.push_back(row.name);
  }
  return Invalid("ops: Gearbox has no kernel named ", encoding::Quoted(name), "; ",
                 encoding::Suggest(name, names));
}

constexpr char kHeader[] = R"(
#pragma once

#include "runtime/op_resolver.h"

{declare}void {function}(tflite::MutableOpResolver& resolver);
{end})";

constexpr char kSource[] = R"(
#include "{header}"

#include "runtime/kernels/builtin_op_kernels.h"
#include "runtime/kernels/linked_kernels.h"

[[maybe_unused]] constexpr bool kHasWholeFullyConnected = {whole};

#define GEARBOX_BUILTIN_OP(name, highest_version)                                                \
  if constexpr (tflite::BuiltinOperator_##name == tflite::BuiltinOperator_FULLY_CONNECTED &&     \
                !kHasWholeFullyConnected) {                                                      \
    gearbox::AddPackedFullyConnected(resolver, highest_version);                                 \
  } else {                                                                                       \
    resolver.AddBuiltin(tflite::BuiltinOperator_##name, tflite::ops::builtin::Register_##name(), \
                        1, highest_version);                                                     \
  }
#define GEARBOX_CUSTOM_OP(name, model_name) \
  resolver.AddCustom(model_name, tflite::ops::custom::Register_##name());

{declare}void {function}([[maybe_unused]] tflite::MutableOpResolver& resolver) {
#include "{included}"
}

static const gearbox::KernelSet kLinked({function});
{end})";

absl::Status Select(const Arguments& arguments) {
  Selection selection;
  for (const std::string& path : arguments.All("model")) {
    GEARBOX_RETURN_IF_ERROR(At(path, AddFile(path, selection)));
  }
  for (const std::string& name : arguments.All("op")) {
    GEARBOX_RETURN_IF_ERROR(AddNamed(name, selection));
  }
  std::string table;
  for (const Row* row : selection.rows) table += row->text;
  GEARBOX_RETURN_IF_ERROR(WriteFileAtomically(arguments.One("table"), table));
  const std::string source = absl::StrReplaceAll(
      kSource, {{"{whole}", selection.has_whole_fully_connected ? "true" : "false"}});
  return WriteFunctionFiles(arguments, "Add", arguments.One("table"), kHeader, source);
}

}  // namespace
}  // namespace gearbox::rules

int main(int argc, char** argv) {
  return gearbox::rules::ExitStatus(gearbox::rules::Select({argc, argv}));
}
