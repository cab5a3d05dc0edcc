#include "tools/model_outline.h"

#include <utility>

#include "absl/base/no_destructor.h"
#include "base/status_macros.h"
#include "runtime/kernels/register.h"

namespace gearbox::tools {

absl::StatusOr<std::unique_ptr<ModelOutline>> ModelOutline::Open(const ModelArgument& model,
                                                                 const std::string& signature) {
  static const absl::NoDestructor<tflite::ops::builtin::BuiltinOpResolverWithoutDefaultDelegates>
      kResolver;
  auto self = std::make_unique<ModelOutline>();
  GEARBOX_ASSIGN_OR_RETURN(self->model_, model.Open());
  self->parts_ = {self->model_.get(), kResolver.get()};
  absl::StatusOr<std::unique_ptr<DelegatedInterpreter>> cpu =
      DelegatedInterpreter::Create(self->parts_);
  if (!cpu.ok()) return At(model.place(), cpu.status());
  self->cpu_ = *std::move(cpu);
  absl::StatusOr<EntryPoint> entry = self->cpu_->Find(signature);
  if (!entry.ok()) return At(model.place(), entry.status());
  self->entry_ = *std::move(entry);
  return self;
}

}  // namespace gearbox::tools
