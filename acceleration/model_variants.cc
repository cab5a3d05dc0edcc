#include "acceleration/model_variants.h"

#include <utility>

#include "acceleration/execution/model_interface.h"
#include "acceleration/variant_list.h"
#include "base/status_macros.h"

namespace gearbox {
namespace {

using Model = std::shared_ptr<const tflite::FlatBufferModel>;

// The newest variant, and then the rest. Copies of the options share them.
class Variant final : public VariantList {
 public:
  Variant(std::string name, std::string path, Model model, ModelVariants::Interface tensors,
          std::shared_ptr<const VariantList> rest)
      : name_(std::move(name)),
        path_(std::move(path)),
        loaded_{std::move(model), tensors == ModelVariants::Interface::kOwn},
        rest_(std::move(rest)) {}

  bool Has(const std::string& name) const override {
    return name == name_ || (rest_ != nullptr && rest_->Has(name));
  }

  absl::StatusOr<Loaded> Load(const std::string& name,
                              const tflite::FlatBufferModel& opened) const override {
    if (name != name_) return rest_->Load(name, opened);
    Loaded loaded = loaded_;
    if (loaded.model == nullptr) {
      if (path_.empty()) return Invalid("the app gave neither a file nor a model");
      GEARBOX_ASSIGN_OR_RETURN(loaded.model, LoadModel(path_));
    }
    if (!loaded.has_own_interface) {
      GEARBOX_RETURN_IF_ERROR(CheckSameInterface(*loaded.model, opened));
    }
    return loaded;
  }

 private:
  const std::string name_;
  const std::string path_;
  const Loaded loaded_;
  const std::shared_ptr<const VariantList> rest_;
};

}  // namespace

void ModelVariants::Add(std::string name, std::string path, Interface tensors) {
  list_ = std::make_shared<Variant>(std::move(name), std::move(path), nullptr, tensors, list_);
}

void ModelVariants::Add(std::string name, Model model, Interface tensors) {
  list_ = std::make_shared<Variant>(std::move(name), "", std::move(model), tensors, list_);
}

}  // namespace gearbox
