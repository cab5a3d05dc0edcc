#pragma once

#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "runtime/c/common.h"

namespace gearbox::core {

class Subgraph;

// The TfLiteContext of one subgraph, through which kernels and delegates call the runtime.
class SubgraphContext {
 public:
  explicit SubgraphContext(Subgraph& subgraph);
  SubgraphContext(const SubgraphContext&) = delete;
  SubgraphContext& operator=(const SubgraphContext&) = delete;

  // `context` must be one that get() returned.
  static SubgraphContext& From(const TfLiteContext* context);

  TfLiteContext* get() { return &context_.context; }
  Subgraph& subgraph() const { return subgraph_; }

  // Calls into a kernel or a delegate. If it fails, what it reported becomes the error's message;
  // if not, that is passed on to the app.
  absl::Status Call(absl::FunctionRef<TfLiteStatus()> foreign_code);

  // `code` is that of the failure behind the message, or kOk if it is unknown.
  void AddMessage(const std::string& message, absl::StatusCode code);

 private:
  // `impl_` must stay null, so the way back from a context is the pointer that follows it.
  struct OwnedContext {
    TfLiteContext context;
    SubgraphContext* owner;
  };

  struct Messages {
    std::string text;
    absl::StatusCode code = absl::StatusCode::kInternal;
  };

  OwnedContext context_;
  Subgraph& subgraph_;
  Messages* messages_ = nullptr;  // Of the innermost Call.
};

}  // namespace gearbox::core
