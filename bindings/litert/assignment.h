#pragma once

#include <memory>

#include "absl/status/status.h"
#include "bindings/litert/host.h"
#include "bindings/litert/session.h"

namespace gearbox::litert {

// During the Prepare of `delegate`: gives the nodes of the host's subgraph to the first candidate
// that passes validation and can be set up, and what that leaves to the default delegate.
absl::Status AssignNodes(Host& host, TfLiteDelegate* delegate, std::shared_ptr<Session> session);

}  // namespace gearbox::litert
