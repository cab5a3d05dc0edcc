// Sums up what many devices would get.

#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "acceleration/policy/decision.h"
#include "base/json.h"
#include "configuration/settings.h"
#include "tools/device_file.h"

namespace gearbox::tools {

class Fleet {
 public:
  explicit Fleet(const Settings& settings);

  // `baseline` is what the device gets under other settings, or null if none are compared.
  void Add(const Profile& profile, const Decision& decision, const Decision* baseline);

  // Adds the fields to the object that is open.
  // The result refers to this fleet.
  Json Report() const;
  std::string Describe() const;

 private:
  // Devices that fare alike.
  struct Group {
    std::string description;
    std::vector<std::string> candidates;
    std::vector<std::string> baseline_candidates;
    int64_t count = 0;
    std::vector<int> lines;
  };
  using Groups = std::map<std::string, Group>;

  // The JSON lists every line of some groups. The text needs only the first few.
  enum class Lines : uint8_t { kFirstFew, kAll };

  static Group& Join(Groups& groups, const std::string& description, const Profile& profile,
                     Lines lines = Lines::kFirstFew);
  static std::vector<const Group*> LargestFirst(const Groups& groups);
  static Json ReportGroups(const Groups& groups, bool are_moves);
  std::string Section(const std::string& title, const Groups& groups) const;
  std::vector<std::string> UnmatchedRules() const;

  std::vector<std::string> rules_;
  int64_t total_ = 0;
  bool has_baseline_ = false;
  Groups orders_;
  Groups exclusions_;
  Groups matches_;
  Groups arms_;
  Groups moves_;
};

}  // namespace gearbox::tools
