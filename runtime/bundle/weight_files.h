// Reads the weights that a model keeps in other files, beside it or in its bundle.

#pragma once

#include "absl/status/status.h"
#include "runtime/model_source.h"

namespace gearbox::bundle {

// Replaces the source's file, a verified model that lacks its external weights, with a copy in the
// layout of runtime/loader/external_weights.h. No file outside the model's folder is opened.
absl::Status AppendExternalWeights(ModelSource& source);

}  // namespace gearbox::bundle
