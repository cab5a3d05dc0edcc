#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "acceleration/launch_context.h"
#include "acceleration/validation/validator.h"
#include "bindings/litert/back_end.h"

namespace gearbox::litert {

// What the subgraphs and partitions of one of the host's interpreters share: the launch, and one
// back end for each candidate. Like the interpreter, it is used from one thread at a time.
class Session {
 public:
  static absl::StatusOr<std::shared_ptr<Session>> Start(Host& host, const Settings& settings,
                                                        const ServiceOptions& options);
  explicit Session(std::unique_ptr<LaunchContext> launch);

  LaunchContext& launch() const { return *launch_; }
  Validator& validator() { return validator_; }

  // All subgraphs together wait for validation as long as one call of a Runner's does.
  const ValidationWait& DefaultWait() const { return wait_; }

  // Made when it is first needed. A failure to make it, or one given to Disable, stays.
  absl::StatusOr<std::shared_ptr<BackEnd>> BackEndFor(const Candidate& candidate);
  void Disable(const Candidate& candidate, absl::Status cause);
  // The back end for the nodes that `candidate` leaves. Null if there is none, which is no failure.
  std::shared_ptr<BackEnd> BackEndForLeftovers(const Candidate& candidate);
  void LeaveOutLeftovers(const Candidate& candidate, const absl::Status& cause);

  // Many partitions meet the same news, and the log gets it once.
  void OnFailed(const Failure& failure);
  void OnSelected(const Candidate& candidate, const std::string& remark);

  void NoteTaken(const Candidate& candidate) { has_taken_nodes_.insert(candidate.name); }
  // After the last of several subgraphs: fails the candidates that took no node in any.
  absl::Status PassOverIdle();

  void StockTensors(Host& host) { host.StockTensors(stocks_[host.context()]); }

 private:
  const std::unique_ptr<LaunchContext> launch_;
  const ValidationOptions validation_;
  Validator validator_;
  const ValidationWait wait_ = validator_.DefaultWait();
  std::map<const Candidate*, absl::StatusOr<std::shared_ptr<BackEnd>>> back_ends_;
  std::map<std::string, Failure> failures_;  // The last of each candidate.
  std::set<std::string> has_taken_nodes_;
  const Candidate* selected_ = nullptr;
  std::map<const TfLiteContext*, TensorStock> stocks_;
};

}  // namespace gearbox::litert
