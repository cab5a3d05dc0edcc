#pragma once

#include "delegates/cpu/plan/environment.h"
#include "delegates/graph/cache/weight_store.h"
#include "delegates/graph/rewrites/editor.h"

namespace gearbox::cpu {

// A rewrite that gives a float node the precision that the options allow it, if this processor has
// a kernel for that which is no slower. Some weights are converted at once, into the store.
void LowerPrecision(graph::Editor& editor, graph::Node& node, const Environment& environment,
                    graph::WeightStore& store);

}  // namespace gearbox::cpu
