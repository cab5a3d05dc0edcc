#pragma once

#include <memory>
#include <set>
#include <string>

#include "absl/status/statusor.h"
#include "acceleration/policy/candidate.h"
#include "configuration/delegate_registry.h"

namespace gearbox {

// A candidate's plugin and delegate. Ops are kept off it by filtering the plan that it is shown, so
// that a delegate which knows nothing of Gearbox obeys too. Needs only the C ABI of its host.
class CandidateDelegate {
 public:
  // Null for the CPU. The candidate's options and cache folder go on top of `context`.
  static absl::StatusOr<std::unique_ptr<CandidateDelegate>> Create(const Candidate& candidate,
                                                                   const PluginRegistry& registry,
                                                                   PluginContext context);
  CandidateDelegate(const CandidateDelegate&) = delete;
  CandidateDelegate& operator=(const CandidateDelegate&) = delete;

  // What to hand to the host. `subgraph` is the one that Candidate::excluded_nodes refers to.
  TfLiteDelegate* ToApply(const TfLiteContext* subgraph);
  // What the nodes that it takes will name as theirs.
  TfLiteDelegate* own() const { return delegate_.get(); }
  bool leaves_inputs_intact() const { return plugin_->LeavesInputsIntact(); }
  bool updates_in_place() const { return traits_.updates_in_place; }
  void UseResources(const RunResources& given) { plugin_->UseResources(own(), given); }
  void TrimMemory() { plugin_->TrimMemory(own()); }

 private:
  struct Filtering;

  CandidateDelegate() = default;
  bool IsExcluded(TfLiteContext* context, int node_index) const;

  std::set<std::string> excluded_ops_;
  std::set<int> excluded_nodes_;
  const TfLiteContext* subgraph_ = nullptr;
  std::shared_ptr<DelegateObserver> observer_;
  PluginTraits traits_;
  std::unique_ptr<PluginRegistry::Plugin> plugin_;
  tflite::TfLiteDelegatePtr delegate_ = NullDelegate();
  TfLiteDelegate filter_ = {};
};

}  // namespace gearbox
