// LiteRT's compatibility database: decision trees that derive variables, such as tflite.gpu.status,
// from a device's facts.

#pragma once

#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace gearbox {

inline constexpr size_t kMaxDatabaseBytes = size_t{8} << 20;
// In nodes from a tree's root.
inline constexpr int kMaxDatabaseDepth = 24;
// Of a variable's name or value.
inline constexpr size_t kMaxDatabaseTextBytes = 1024;

// Immutable.
class CompatibilityDatabase {
 public:
  // Gives a fact, canonicalised.
  using Facts = std::function<std::optional<std::string>(const std::string& variable)>;
  // Turns a file's JSON into the binary form.
  using JsonReader = absl::StatusOr<std::string> (*)(absl::string_view bytes);

  // Binary, or JSON if a reader is set. Errors begin with the path.
  static absl::StatusOr<std::shared_ptr<const CompatibilityDatabase>> Load(const std::string& path);
  // The same, from the file's contents.
  static absl::StatusOr<std::shared_ptr<const CompatibilityDatabase>> Parse(const std::string& path,
                                                                            std::string bytes);

  // Linking database_json.cc does this.
  static void SetJsonReader(JsonReader reader);

  // What `variable` is after all trees were walked, which is its fact if none sets it. Only the
  // trees that bear on it are walked, so only their facts are asked for.
  std::optional<std::string> Derive(const std::string& variable, const Facts& facts) const;

  // Everything that the trees set.
  std::map<std::string, std::string> DeriveAll(const Facts& facts) const;

  // The variables that one tree tests and sets.
  struct Reach {
    std::set<absl::string_view> tested;
    std::set<absl::string_view> derived;
  };

 private:
  explicit CompatibilityDatabase(std::string bytes) : bytes_(std::move(bytes)) {}
  absl::Status CheckTree();

  std::string bytes_;
  std::vector<Reach> trees_;
};

}  // namespace gearbox
