#include "tools/update_flags.h"

#include "base/file.h"
#include "base/status_macros.h"
#include "configuration/encoding/text.h"
#include "configuration/signing/signature.h"

namespace gearbox::tools {
namespace {

constexpr size_t kMaxKeyFileBytes = 1 << 16;

template <typename Key>
absl::StatusOr<Key> LoadKey(const std::string& path,
                            absl::StatusOr<Key> (*parse)(std::string_view)) {
  GEARBOX_ASSIGN_OR_RETURN(const std::string bytes, ReadFile(path, kMaxKeyFileBytes));
  const absl::StatusOr<std::string> text = encoding::DecodeText(bytes);
  const absl::StatusOr<Key> key = text.ok() ? parse(*text) : text.status();
  return key.ok() ? key : encoding::InFile(path, key.status());
}

}  // namespace

absl::StatusOr<signing::PublicKey> LoadPublicKey(const std::string& path) {
  return LoadKey(path, signing::ParsePublicKey);
}

absl::StatusOr<signing::PrivateKey> LoadPrivateKey(const std::string& path) {
  return LoadKey(path, signing::ParsePrivateKey);
}

void UpdateFlags::AddTo(Command& command) {
  command.Add("--model-name", "NAME", &model_name, "Says which model stored updates belong to");
  command.Add("--trust-key", "FILE", &key_files,
              "Accept only updates that are signed by one of these public keys");
  command.Add("--allow-library", "PATH", &libraries,
              "A library, or a folder of them, that an update may load");
  command.Add("--allow-folder", "DIR", &folders, "A folder in which an update may keep files");
}

absl::Status UpdateFlags::ApplyTo(RunnerOptions& options) const {
  options.model_name = model_name;
  options.updates.libraries = libraries;
  options.updates.folders = folders;
  std::vector<std::string> keys;
  for (const std::string& path : key_files) {
    GEARBOX_ASSIGN_OR_RETURN(const signing::PublicKey key, LoadPublicKey(path));
    keys.push_back(signing::ToLine(key));
  }
  if (!keys.empty()) options.updates.verify = RequireSignature(keys);
  return absl::OkStatus();
}

}  // namespace gearbox::tools
