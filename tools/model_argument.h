// The model that a command line names: a file, and which of its models if it is a bundle.

#pragma once

#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "runtime/bundle/bundle.h"
#include "runtime/model.h"
#include "tools/command.h"

namespace gearbox::tools {

struct ModelArgument {
  // Declares MODEL, which it returns, and --model.
  Argument& AddTo(Command& command);

  // Errors begin with the path.
  absl::StatusOr<std::shared_ptr<const tflite::FlatBufferModel>> Open() const;

  // For messages: "hands.task: detector.tflite".
  std::string place() const { return name.empty() ? path : path + ": " + name; }

  std::string path;
  std::string name;
};

bool HoldsSeveralModels(const Bundle& bundle);

}  // namespace gearbox::tools
