// The flags by which a command stands in for an app that takes updates.

#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "acceleration/runner.h"
#include "configuration/signing/keys.h"
#include "tools/command.h"

namespace gearbox::tools {

struct UpdateFlags {
  void AddTo(Command& command);
  absl::Status ApplyTo(RunnerOptions& options) const;

  std::string model_name;
  std::vector<std::string> key_files;
  std::vector<std::string> libraries;
  std::vector<std::string> folders;
};

// Errors begin with the path.
absl::StatusOr<signing::PublicKey> LoadPublicKey(const std::string& path);
absl::StatusOr<signing::PrivateKey> LoadPrivateKey(const std::string& path);

}  // namespace gearbox::tools
