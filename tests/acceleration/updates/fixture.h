// An app that takes updates. Each Open is a launch of it, with the same state folder.

#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "acceleration/experiments/events.h"
#include "acceleration/updates.h"
#include "tests/acceleration/runner_support.h"

namespace gearbox::testing {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

MATCHER_P(IsRefused, reason, "") {
  *result_listener << arg.ToString();
  return !arg.ok() && arg.message().find(reason) != std::string::npos;
}

// A candidate on the CPU kernels, which needs neither validation nor threads.
inline std::string Plain(const std::string& name) {
  return "{name: '" + name + "', tflite_settings: {disable_default_delegates: true}}";
}

inline Settings RevisionWith(int revision, const std::vector<std::string>& candidates,
                             const std::string& fields = "") {
  return PolicyOf(candidates, absl::StrCat("revision: ", revision, ", ", fields));
}

// Its one candidate is named for the revision, as "r3".
inline Settings Revision(int revision, const char* fields = "") {
  return RevisionWith(revision, {Plain(absl::StrCat("r", revision))}, fields);
}

class App : public ::testing::Test {
 protected:
  App() {
    options_.state_dir = NewFolder();
    options_.on_event = [this](const Event& event) {
      if (event.kind == Event::Kind::kRolledBack) rollbacks_.push_back(event.reason);
    };
  }

  std::unique_ptr<Runner> Open() const { return Runner::Open(model_, shipped_, options_).value(); }
  std::string InUse() const { return Open()->record().candidate; }
  absl::Status Replace(const Settings& update) const { return Open()->ReplaceSettings(update); }
  absl::Status Store(const Settings& update) const {
    return StoreUpdate(shipped_, update, options_).status();
  }

  // Each event of the log, as "tried 3".
  std::vector<std::string> Logged() const {
    const auto field = [](std::string_view line, std::string_view start) {
      line.remove_prefix(line.find(start) + start.size());
      return line.substr(0, line.find_first_of("\","));
    };
    std::vector<std::string> events;
    const std::string lines = ExportUpdateEvents(options_.state_dir).value().lines;
    for (const std::string_view line : absl::StrSplit(lines, '\n', absl::SkipEmpty())) {
      events.push_back(
          absl::StrCat(field(line, "\"event\":\""), " ", field(line, "\"revision\":")));
    }
    return events;
  }

  std::shared_ptr<const tflite::FlatBufferModel> model_ = SmallModel();
  Settings shipped_ = PolicyOf({Plain("shipped")});
  RunnerOptions options_;
  std::vector<std::string> rollbacks_;
};

}  // namespace gearbox::testing
