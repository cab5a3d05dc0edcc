#pragma once

#include <map>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "acceleration/supervisor.h"
#include "bindings/litert/back_end.h"

namespace gearbox::litert {

// The decision for one of the host's interpreters, and the back ends that it leads to. Like the
// interpreter, it is used from one thread at a time.
class Session {
 public:
  // A place in the order in which back ends are tried.
  struct Step {
    const Candidate* candidate;
    // It only takes what the step before it leaves, and its absence is no failure.
    bool is_for_leftovers;
    bool has_failed = false;
    bool has_taken_nodes = false;
    std::shared_ptr<BackEnd> back_end;  // Made when first needed.
  };

  static absl::StatusOr<std::shared_ptr<Session>> Start(Host& host, const Settings& settings,
                                                        const ServiceOptions& options);

  Supervisor& supervisor() const { return *supervisor_; }
  const std::vector<Step>& steps() const { return steps_; }

  // Null if it has failed, now or before.
  std::shared_ptr<BackEnd> BackEndAt(size_t position);
  // Records that a step is not to be used again. Its kernels give way when they next run.
  void Fail(size_t position, Outcome outcome, const absl::Status& cause);
  void NoteTaken(size_t position) { steps_[position].has_taken_nodes = true; }
  // Records that a step has nodes, unless that is known.
  void Select(size_t position, const std::string& remark);

  void StockTensors(Host& host) { host.StockTensors(stocks_[host.context()]); }

  // After the last of several subgraphs: fails the back ends that took no node in any.
  absl::Status PassOverIdle();

  // Why the settings allow no further step, after a failure. It stays so.
  const absl::Status& dead_end() const { return dead_end_; }
  // The error for having run out of steps.
  absl::Status GiveUp();

 private:
  std::unique_ptr<Supervisor> supervisor_;
  std::vector<Step> steps_;
  const Candidate* selected_ = nullptr;
  absl::Status dead_end_;
  std::map<const TfLiteContext*, TensorStock> stocks_;
};

}  // namespace gearbox::litert
