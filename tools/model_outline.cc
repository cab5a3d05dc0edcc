#include "tools/model_outline.h"

#include <utility>

#include "absl/base/no_destructor.h"
#include "base/status_macros.h"
#include "runtime/kernels/register.h"

namespace gearbox::tools {

absl::StatusOr<std::unique_ptr<ModelOutline>> ModelOutline::Open(const std::string& path,
                                                                 const std::string& signature) {
  static const absl::NoDestructor<tflite::ops::builtin::BuiltinOpResolverWithoutDefaultDelegates>
      kResolver;
  auto self = std::make_unique<ModelOutline>();
  self->model_ = tflite::FlatBufferModel::BuildFromFile(path.c_str(), &self->errors_);
  if (self->model_ == nullptr) return Invalid(self->errors_.Take());
  self->parts_ = {self->model_.get(), kResolver.get()};
  absl::StatusOr<std::unique_ptr<DelegatedInterpreter>> cpu =
      DelegatedInterpreter::Create(self->parts_);
  if (!cpu.ok()) return At(path, cpu.status());
  self->cpu_ = *std::move(cpu);
  absl::StatusOr<EntryPoint> entry = self->cpu_->Find(signature);
  if (!entry.ok()) return At(path, entry.status());
  self->entry_ = *std::move(entry);
  return self;
}

}  // namespace gearbox::tools
