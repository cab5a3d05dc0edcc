// @gearbox//:service leaves this to the app.

#include "acceleration/validation/options.h"

namespace gearbox {
namespace {

[[maybe_unused]] const bool kValidationIsEnabled = (EnableValidation(), true);

}  // namespace
}  // namespace gearbox
