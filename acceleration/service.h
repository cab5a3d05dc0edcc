// What the runners of one app share:
//
//   gearbox::ServiceOptions options;
//   options.state_dir = app_data_folder + "/gearbox";
//   options.max_threads = 2;
//   gearbox::Service service(policy, options);
//   auto detector = service.Open("detector.tflite", "detector");
//   auto landmarks = service.Open("landmarks.tflite", "landmarks");
//
// docs/several-models.md has the rules.

#pragma once

#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "acceleration/runner.h"

namespace gearbox {

// One policy, one state folder, one budget of threads and one block of scratch memory. Thread-safe.
// Copies are the same service, and its runners may outlive them all.
class Service {
 public:
  // If `options.max_threads` is not positive, the budget is the number of processors.
  explicit Service(Settings settings = {}, ServiceOptions options = {});

  // `model_name` is what the policy's conditions see as "model.name".
  absl::StatusOr<std::unique_ptr<Runner>> Open(const std::string& model_path,
                                               const std::string& model_name) const;
  // What `options` leave unset of their ServiceOptions comes from the service's. Both listeners
  // hear the runner's events. A state folder other than the service's is an error.
  absl::StatusOr<std::unique_ptr<Runner>> Open(const std::string& model_path,
                                               RunnerOptions options = {}) const;
  absl::StatusOr<std::unique_ptr<Runner>> Open(std::shared_ptr<const tflite::FlatBufferModel> model,
                                               RunnerOptions options = {}) const;

  // Each of these three calls Runner's function on every open runner, and gives the first error.
  // The first two also apply to the runners that are opened later, the second unless one refused.
  absl::Status UpdateAttributes(const std::map<std::string, std::string>& changes) const;
  absl::Status ReplaceSettings(const Settings& settings) const;
  absl::Status TrimMemory() const;

 private:
  class State;

  template <typename Model>
  absl::StatusOr<std::unique_ptr<Runner>> AddRunner(Model model, RunnerOptions options) const;

  std::shared_ptr<State> state_;
};

}  // namespace gearbox
