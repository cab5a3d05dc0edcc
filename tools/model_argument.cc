#include "tools/model_argument.h"

#include <algorithm>

#include "base/status_macros.h"

namespace gearbox::tools {

bool HoldsSeveralModels(const Bundle& bundle) {
  const auto is_model = [](const Bundle::File& file) { return file.is_model; };
  return std::count_if(bundle.files().begin(), bundle.files().end(), is_model) > 1;
}

Argument& ModelArgument::AddTo(Command& command) {
  Argument& file =
      command.Add("MODEL", "FILE", &path, "A .tflite model, or a .task or .litertlm bundle");
  command.Add("--model", "NAME", &name, "Which model, in a bundle that holds several");
  return file;
}

absl::StatusOr<std::shared_ptr<const tflite::FlatBufferModel>> ModelArgument::Open() const {
  if (!name.empty()) {
    GEARBOX_ASSIGN_OR_RETURN(const Bundle bundle, Bundle::FromFile(path));
    return bundle.OpenModel(name);
  }
  // Not through Bundle, which would refuse a model for damage to the files zipped onto it.
  static auto* const kErrors = new ErrorCollector;
  if (auto model = tflite::FlatBufferModel::BuildFromFile(path.c_str(), kErrors)) return model;
  const absl::StatusOr<Bundle> bundle = Bundle::FromFile(path);
  const bool needs_name = bundle.ok() && HoldsSeveralModels(*bundle);
  return Invalid(kErrors->Take(), needs_name ? "\nGive it as --model NAME." : "");
}

}  // namespace gearbox::tools
