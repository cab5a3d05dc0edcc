// The ops on resource variables and hash tables, which subgraphs share through handles.
//
// A handle is an int32 key into the program's Resources. The values live there, outside any arena,
// so they outlast a run, a resize and a change of delegates. Variables are copied in and out, so a
// later assignment cannot change a value that was already read. Hash tables store keys and values
// as bytes, so one map serves every type.

#include "runtime/core/resources.h"

#include <algorithm>

#include "runtime/c/views/string_tensor.h"
#include "runtime/core/program.h"
#include "runtime/kernels/framework/checks.h"
#include "runtime/kernels/framework/kernel.h"

namespace gearbox::kernels {
namespace {

using core::Resources;

// Old converters gave handles the type int32.
constexpr TypeSet kHandleTypes = {kTfLiteResource, kTfLiteInt32};
constexpr TypeSet kTableTypes = {kTfLiteInt32, kTfLiteInt64, kTfLiteFloat32, kTfLiteString};
constexpr Signature kMakesHandle =
    Signature().Inputs(0).With(Signature::kOptions | Signature::kSideEffects);
constexpr Signature kUsesHandle = Signature().Types(kHandleTypes).With(Signature::kSideEffects);

core::Program& ProgramOf(const Op& op) { return core::Subgraph::Of(op.context()).program(); }

absl::StatusOr<int> ReadHandle(const Op& op) {
  GEARBOX_RETURN_IF_ERROR(CheckElements("the handle", op.input(0), 1));
  return *op.input(0).data<const int32_t>();
}

class MakesHandle : public Kernel {
 public:
  absl::Status CheckTypes(const Op& op) override {
    return CheckType("the output", op.output(), kHandleTypes);
  }
  absl::Status Prepare(Op& op) override {
    return op.SetOutputShape(op.output().elements() == 1 ? op.output().shape() : Shape{1});
  }
};

class VarHandle : public MakesHandle {
 public:
  absl::Status Invoke(Op& op) override {
    const auto& options = op.options<TfLiteVarHandleParams>();
    const auto text = [](const char* name) { return name == nullptr ? "" : name; };
    auto& keys = ProgramOf(op).resources.variable_keys;
    const auto entry = keys.try_emplace({text(options.container), text(options.shared_name)},
                                        static_cast<int>(keys.size()));
    *op.output().data<int32_t>() = entry.first->second;
    return absl::OkStatus();
  }
};

class AssignVariable : public Kernel {
 public:
  absl::Status CheckTypes(const Op& op) override {
    return CheckType("the value", op.input(1), kPlainTypes);
  }

  absl::Status Prepare(Op& /*op*/) override { return absl::OkStatus(); }

  absl::Status Invoke(Op& op) override {
    GEARBOX_ASSIGN_OR_RETURN(const int handle, ReadHandle(op));
    const TensorView value = op.input(1);
    core::Program& program = ProgramOf(op);
    Resources& resources = program.resources;
    Resources::Variable& variable = resources.variables[handle];
    // The entry counts too, or a loop could make empty variables without end.
    const bool is_new = variable.type == kTfLiteNoType;
    const uint64_t total = resources.variable_bytes + value.bytes() - variable.bytes.size() +
                           (is_new ? sizeof(variable) : 0);
    GEARBOX_RETURN_IF_ERROR(program.budget.Charge(total, program.resource_charge));
    resources.variable_bytes = total;
    variable.type = value.type();
    variable.shape = value.shape();
    variable.bytes.assign(value.data<const char>(), value.data<const char>() + value.bytes());
    return absl::OkStatus();
  }
};

class ReadVariable : public Kernel {
 public:
  // The declared shape is trusted if it is complete, so that delegates can take what follows.
  absl::Status Prepare(Op& op) override {
    const absl::Span<const int> signature = AsSpan(op.output().raw()->dims_signature);
    const bool may_vary = op.output().is_dynamic() || op.output().rank() == 0 ||
                          std::count(signature.begin(), signature.end(), -1) > 0;
    return may_vary && !op.running() ? op.DeferShapes() : absl::OkStatus();
  }

  absl::Status Invoke(Op& op) override {
    GEARBOX_ASSIGN_OR_RETURN(const int handle, ReadHandle(op));
    const auto& variables = ProgramOf(op).resources.variables;
    const auto found = variables.find(handle);
    if (found == variables.end() || found->second.type == kTfLiteNoType) {
      return Invalid("the variable is read before it is assigned");
    }
    const Resources::Variable& variable = found->second;
    const TensorView output = op.output();
    if (variable.type != output.type() ||
        (!output.is_dynamic() && variable.shape != output.shape())) {
      return Invalid("the variable holds ", TypeName(variable.type), " ", variable.shape,
                     ", but the output is ", TypeName(output.type()), " ", output.shape());
    }
    if (output.is_dynamic()) GEARBOX_RETURN_IF_ERROR(op.SetOutputShape(variable.shape));
    std::copy(variable.bytes.begin(), variable.bytes.end(), output.data<char>());
    return absl::OkStatus();
  }
};

// The bytes of each element.
absl::StatusOr<std::vector<absl::string_view>> Elements(TensorView tensor) {
  if (tensor.type() == kTfLiteString) return ReadStrings(tensor);
  const size_t width = BytesFor(tensor.type(), 1);
  std::vector<absl::string_view> elements(tensor.elements());
  for (size_t index = 0; index < elements.size(); ++index) {
    elements[index] = {tensor.data<const char>() + index * width, width};
  }
  return elements;
}

absl::StatusOr<Resources::HashTable*> FindTable(const Op& op) {
  GEARBOX_ASSIGN_OR_RETURN(const int handle, ReadHandle(op));
  auto& tables = ProgramOf(op).resources.hash_tables;
  const auto found = tables.find(handle);
  if (found == tables.end()) return Invalid("there is no hash table ", handle);
  Resources::HashTable& table = found->second;
  if (op.input_count() == 3) {
    GEARBOX_RETURN_IF_ERROR(CheckType("the key", op.input(1), {table.key_type}));
    GEARBOX_RETURN_IF_ERROR(CheckType("the value", op.input(2), {table.value_type}));
  }
  return &table;
}

class Hashtable : public MakesHandle {
 public:
  absl::Status Invoke(Op& op) override {
    const auto& options = op.options<TfLiteHashtableParams>();
    if (!kTableTypes.contains(options.key_dtype) || !kTableTypes.contains(options.value_dtype)) {
      return Unsupported("keys and values must be among ", kTableTypes.ToString());
    }
    ProgramOf(op).resources.hash_tables.try_emplace(
        options.table_id, Resources::HashTable{options.key_dtype, options.value_dtype});
    *op.output().data<int32_t>() = options.table_id;
    return absl::OkStatus();
  }
};

// Only the first import into a table counts, and within it the first value of each key.
class HashtableImport : public Kernel {
 public:
  absl::Status Prepare(Op& op) override {
    return CheckShape("the values", op.input(2), op.input(1).shape());
  }

  absl::Status Invoke(Op& op) override {
    GEARBOX_ASSIGN_OR_RETURN(Resources::HashTable* const table, FindTable(op));
    if (table->entries != nullptr) return absl::OkStatus();
    GEARBOX_ASSIGN_OR_RETURN(const auto keys, Elements(op.input(1)));
    GEARBOX_ASSIGN_OR_RETURN(const auto values, Elements(op.input(2)));
    auto entries = std::make_shared<Resources::HashTable::Entries>();
    for (size_t index = 0; index < keys.size(); ++index) {
      entries->emplace(std::string(keys[index]), std::string(values[index]));
    }
    table->entries = std::move(entries);
    return absl::OkStatus();
  }
};

class HashtableFind : public Kernel {
 public:
  absl::Status CheckTypes(const Op& op) override {
    return CheckType("the output", op.output(), {op.input(2).type()});
  }

  absl::Status Prepare(Op& op) override {
    GEARBOX_RETURN_IF_ERROR(CheckElements("the default value", op.input(2), 1));
    return op.SetOutputShape(op.input(1).shape());
  }

  absl::Status Invoke(Op& op) override {
    GEARBOX_ASSIGN_OR_RETURN(const Resources::HashTable* table, FindTable(op));
    if (table->entries == nullptr) return Invalid("the hash table is used before it is imported");
    GEARBOX_ASSIGN_OR_RETURN(auto elements, Elements(op.input(1)));
    GEARBOX_ASSIGN_OR_RETURN(const auto fallback, Elements(op.input(2)));
    for (absl::string_view& element : elements) {
      const auto found = table->entries->find(std::string_view(element.data(), element.size()));
      element = found == table->entries->end() ? fallback.front() : found->second;
    }
    if (table->value_type == kTfLiteString) return WriteStrings(elements, op.output());
    char* next = op.output().data<char>();
    for (const absl::string_view value : elements)
      next = std::copy(value.begin(), value.end(), next);
    return absl::OkStatus();
  }
};

class HashtableSize : public Kernel {
 public:
  absl::Status CheckTypes(const Op& op) override {
    return CheckType("the output", op.output(), {kTfLiteInt64});
  }

  absl::Status Prepare(Op& op) override { return op.SetOutputShape({1}); }

  absl::Status Invoke(Op& op) override {
    GEARBOX_ASSIGN_OR_RETURN(const Resources::HashTable* table, FindTable(op));
    *op.output().data<int64_t>() =
        table->entries == nullptr ? 0 : static_cast<int64_t>(table->entries->size());
    return absl::OkStatus();
  }
};

}  // namespace
}  // namespace gearbox::kernels

GEARBOX_KERNEL(VAR_HANDLE, kMakesHandle, VarHandle)
GEARBOX_KERNEL(ASSIGN_VARIABLE, kUsesHandle.Inputs(2).Outputs(0), AssignVariable)
GEARBOX_KERNEL(READ_VARIABLE, kUsesHandle, ReadVariable)
GEARBOX_KERNEL(HASHTABLE, kMakesHandle, Hashtable)
GEARBOX_KERNEL(HASHTABLE_IMPORT, kUsesHandle.Inputs(3).Outputs(0), HashtableImport)
GEARBOX_KERNEL(HASHTABLE_FIND, kUsesHandle.Inputs(3), HashtableFind)
GEARBOX_KERNEL(HASHTABLE_SIZE, kUsesHandle, HashtableSize)
