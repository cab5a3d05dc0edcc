#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "acceleration/runner.h"
#include "acceleration/running/shifter.h"

namespace gearbox {

// What a Runner owns, and the locking that lets its settings be replaced while it runs.
class RunnerCore {
 public:
  RunnerCore(std::shared_ptr<const tflite::FlatBufferModel> model, Settings shipped,
             RunnerOptions options);

  // The rest needs this to have succeeded.
  absl::Status Open();

  Ports& first_entry() { return workspace_->entries.front(); }
  absl::StatusOr<Ports*> AddEntry(const std::string& signature);
  absl::Status ResizeInput(Ports& ports, size_t position, const std::vector<int>& dims);
  absl::Status Allocate(Ports& ports);
  absl::Status Run(Ports& ports);
  void ResetState();
  void Settle();
  absl::Status ReplaceSettings(const Settings& settings);
  DecisionRecord record() const;

 private:
  absl::StatusOr<std::unique_ptr<Shifter>> StartShifter(const Settings& settings,
                                                        const Layout& layout, bool may_hurry,
                                                        std::unique_ptr<Engine> spare);

  const std::shared_ptr<const tflite::FlatBufferModel> model_;
  const Settings shipped_;
  const RunnerOptions options_;
  const std::unique_ptr<const tflite::OpResolver> resolver_;
  EngineParts parts_;

  // In the order in which they are taken. The second is held throughout a run; the third guards
  // only the pointer `shifter_`, so that the record can be read during one.
  std::mutex replacing_;
  std::mutex running_;
  mutable std::mutex changing_over_;
  std::optional<Workspace> workspace_;
  std::unique_ptr<Shifter> shifter_;
};

}  // namespace gearbox
