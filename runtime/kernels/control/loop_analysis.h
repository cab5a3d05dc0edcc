#pragma once

#include "runtime/c/common.h"
#include "runtime/c/views/counted_loop.h"

namespace gearbox::kernels {

// Whether a WHILE node is a counted loop whose state keeps its shapes. Its two subgraphs must be
// prepared for the shapes of its inputs.
bool AnalyzeLoop(TfLiteContext* context, const TfLiteNode& node, CountedLoop& loop);

// Lets delegates ask about loops.
void PublishLoopHost();

}  // namespace gearbox::kernels
