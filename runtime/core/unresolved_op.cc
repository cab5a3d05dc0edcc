#include "runtime/core/unresolved_op.h"

namespace gearbox::core {
namespace {

TfLiteStatus Refuse(TfLiteContext* context, TfLiteNode* /*node*/) {
  context->ReportError(context, "there is no kernel for it");
  return kTfLiteUnresolvedOps;
}

}  // namespace

const TfLiteRegistration* UnresolvedOp() {
  static constexpr TfLiteRegistration kRegistration = {nullptr, nullptr, nullptr, Refuse};
  return &kRegistration;
}

bool IsUnresolved(const TfLiteRegistration& registration) { return registration.invoke == Refuse; }

}  // namespace gearbox::core
