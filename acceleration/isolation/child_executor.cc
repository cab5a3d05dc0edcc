#include "acceleration/isolation/child_executor.h"

#include <algorithm>
#include <list>
#include <map>
#include <utility>
#include <vector>

#include "acceleration/execution/local_executor.h"
#include "acceleration/isolation/child_state.h"
#include "acceleration/isolation/child_tensors.h"
#include "acceleration/isolation/isolated_process.h"
#include "acceleration/isolation/shared_protocol.h"
#include "base/status_macros.h"

namespace gearbox {
namespace {

using Kind = protocol::Request::Kind;

// In one call. A system that kills more often has no room for the candidate.
constexpr int kMostRestarts = 2;

// Entry points of one subgraph may order their inputs differently.
std::map<int, std::vector<int>> ShapesByTensor(const EntryShapes& graph) {
  std::map<int, std::vector<int>> shapes;
  for (const auto& [position, dims] : graph.shapes) {
    shapes[graph.entry.inputs[position].tensor_index] = dims;
  }
  return shapes;
}

class ChildExecutor final : public Executor, private CacheRunner {
 public:
  ChildExecutor(LocalModel& model, LaunchContext& launch, const Candidate& candidate,
                const ChildOptions& options, std::unique_ptr<DelegatedInterpreter> plain)
      : model_(model),
        log_(launch.log()),
        plain_(std::move(plain)),
        process_(launch, candidate, model.parts(), plain_->interpreter(),
                 model.first_entry().entry().subgraph_index, options) {}

  absl::Status Start() { return process_.Start(); }

  absl::Status Prepare(const Layout& layout) override {
    for (const EntryShapes& graph : layout) Expect(graph);
    return WithChild([] { return absl::OkStatus(); });
  }

  bool IsIdle() const override { return is_idle_; }
  bool keeps_state() const override { return true; }
  Outcome OutcomeOfFailure(Outcome usual) const override {
    return process_.outcome().value_or(usual);
  }
  PlacementReport placement() const override { return placement_; }

  absl::Status Bind() override {
    IoBindings& bindings = model_.current();
    Entry& entry = *Find(bindings.entry());
    GEARBOX_RETURN_IF_ERROR(bindings.FitElsewhere(entry.description.outputs));
    entry.fit = bindings.fit_count();
    model_.OnBound(log_, *this);
    return absl::OkStatus();
  }

  bool IsBound() const override {
    const IoBindings& bindings = model_.current();
    const auto entry = std::find_if(entries_.begin(), entries_.end(), Matches(bindings.entry()));
    if (entry == entries_.end() || entry->fit != bindings.fit_count()) return false;
    const auto is_same = [&bindings](const InputShapes::value_type& shape) {
      return AsSpan(bindings.input(shape.first).dims) == absl::MakeConstSpan(shape.second);
    };
    return std::all_of(entry->graph.shapes.begin(), entry->graph.shapes.end(), is_same);
  }

  absl::Status Run() override {
    StateCarrier* const carrier = model_.carrier();
    absl::Status status = carrier == nullptr
                              ? RunWithPatches(model_.current(), {})
                              : carrier->Run(model_.current(), *this, /*may_be_undone=*/true);
    needs_state_ |= !status.ok();
    return status;
  }

  absl::Status Commit() override {
    state_.Accept(result_);
    return ChildTensors::KeepVariableInputs(model_.current(), result_);
  }

  absl::Status SaveState() override { return state_.SaveTo(model_.state()); }

  void RestoreState() override {
    state_.Forget();
    needs_state_ = true;
  }

  void TrimMemory() override {
    for (Entry& entry : entries_) entry.tensors = {};
    // A child that is lost here is replaced by the next run.
    if (process_.is_running()) process_.Call(Kind::kTrimMemory).IgnoreError();
  }

 private:
  // An entry point that the child is to be prepared for.
  struct Entry {
    EntryShapes graph;
    bool is_prepared = false;
    protocol::Description description;
    std::vector<CacheUpdate> cache_updates;  // Empty until something is carried over.
    std::optional<uint64_t> fit;             // Its bindings' count, when they were bound to this.
    ChildTensors tensors;
  };

  struct Matches {
    explicit Matches(const EntryPoint& point) : signature(point.signature) {}
    bool operator()(const Entry& entry) const { return entry.graph.entry.signature == signature; }

    const std::string& signature;
  };

  Entry* Find(const EntryPoint& point) {
    const auto entry = std::find_if(entries_.begin(), entries_.end(), Matches(point));
    return entry == entries_.end() ? nullptr : &*entry;
  }

  void Expect(const EntryShapes& graph) {
    Entry* entry = Find(graph.entry);
    if (entry == nullptr) entry = &entries_.emplace_back();
    entry->graph = graph;
    entry->is_prepared = false;
    entry->fit.reset();
    entries_.remove_if([&graph](const Entry& other) {
      return other.graph.entry.subgraph_index == graph.entry.subgraph_index &&
             ShapesByTensor(other.graph) != ShapesByTensor(graph);
    });
  }

  // Brings the child up to date, and does the work. Both begin again if the system kills it.
  absl::Status WithChild(absl::FunctionRef<absl::Status()> work) {
    for (int restarts = 0;; ++restarts) {
      absl::Status status = SetUp();
      // A failure may have left its graph in any state.
      if (!status.ok()) process_.Kill();
      if (status.ok()) status = work();
      if (status.ok() || !process_.was_killed() || restarts == kMostRestarts) return status;
      log_.Warn(absl::StrCat("an isolated back end was started again: ", status.message()));
    }
  }

  absl::Status SetUp() {
    if (!process_.is_running()) {
      has_delegates_ = false;
      needs_state_ = true;
      for (Entry& entry : entries_) entry.is_prepared = false;
      GEARBOX_RETURN_IF_ERROR(process_.Start());
    }
    if (!std::exchange(has_delegates_, true)) {
      GEARBOX_RETURN_IF_ERROR(process_.Call(Kind::kCreate).status());
    }
    for (Entry& entry : entries_) {
      if (std::exchange(entry.is_prepared, true)) continue;
      const auto& [point, shapes] = entry.graph;
      GEARBOX_ASSIGN_OR_RETURN(
          const protocol::Reply reply,
          process_.Call(Kind::kPrepare, wire::Encode(point.signature, shapes)));
      if (!wire::Decode(reply.body, entry.description) ||
          !protocol::IsSound(entry.description, point, plain_->placement().total_nodes)) {
        return process_.RejectReply(Kind::kPrepare);
      }
      is_idle_ = reply.outcome == Outcome::kNoNodes;
      placement_ = entry.description.placement;
      placement_.is_isolated = true;
    }
    return absl::OkStatus();
  }

  std::vector<CacheUpdate> PlanCacheUpdates(const IoBindings& bindings) override {
    Entry& entry = *Find(bindings.entry());
    entry.cache_updates = FindCacheUpdates(plain_->interpreter(), bindings.entry());
    for (CacheUpdate& update : entry.cache_updates) {
      update.can_be_in_place = entry.description.in_place_outputs.count(update.output) != 0;
    }
    return entry.cache_updates;
  }

  absl::Status RunWithPatches(IoBindings& bindings, absl::Span<const CachePatch> patches) override {
    run_.signature = bindings.entry().signature;
    run_.patches.resize(patches.size());
    for (size_t i = 0; i < patches.size(); ++i) {
      run_.patches[i].output = patches[i].output;
      run_.patches[i].region = *patches[i].region;
    }
    return WithChild([&] { return RunOnce(*Find(bindings.entry()), bindings); });
  }

  absl::Status RunOnce(Entry& entry, IoBindings& bindings) {
    if (needs_state_) GEARBOX_RETURN_IF_ERROR(state_.Send(process_, model_.state()));
    needs_state_ = false;
    GEARBOX_RETURN_IF_ERROR(entry.tensors.Place(process_, bindings, entry.cache_updates, run_));
    GEARBOX_ASSIGN_OR_RETURN(run_.variables, state_.PlaceForRun(process_));
    GEARBOX_ASSIGN_OR_RETURN(reply_, process_.Call(Kind::kRunShared, wire::Encode(run_)));
    if (!wire::Decode(reply_.body, result_) || !protocol::IsSound(result_, run_, bindings)) {
      return process_.RejectReply(Kind::kRunShared);
    }
    return entry.tensors.TakeOutputs(bindings, result_);
  }

  LocalModel& model_;
  DecisionLog& log_;
  const std::unique_ptr<DelegatedInterpreter> plain_;  // For the graph. It never runs.
  std::list<Entry> entries_;                           // Delegates are applied under the first.
  bool has_delegates_ = false;
  bool is_idle_ = false;
  PlacementReport placement_;

  ChildState state_;
  bool needs_state_ = true;  // The child's variables are not the ones to go on from.

  // Of the last run.
  protocol::SharedRun run_;
  protocol::Reply reply_;
  protocol::SharedResult result_;  // Has views of `reply_`.

  IsolatedProcess process_;  // Last, so that the child ends before its memory is freed.
};

absl::StatusOr<std::unique_ptr<Executor>> Create(LocalModel& model, LaunchContext& launch,
                                                 const Candidate& candidate,
                                                 const ChildOptions& options) {
  GEARBOX_ASSIGN_OR_RETURN(auto plain, DelegatedInterpreter::Create(model.parts()));
  auto executor =
      std::make_unique<ChildExecutor>(model, launch, candidate, options, std::move(plain));
  GEARBOX_RETURN_IF_ERROR(executor->Start());
  return executor;
}

std::shared_ptr<void> Allocate(size_t bytes) {
  const absl::StatusOr<std::shared_ptr<SharedMemory>> block = SharedMemory::Create(bytes);
  return block.ok() ? std::shared_ptr<void>(*block, (*block)->data()) : nullptr;
}

}  // namespace

void RegisterChildExecutor() {
  static constexpr LocalModel::ChildSupport kSupport = {Create, Allocate};
  LocalModel::SetChildSupport(kSupport);
}

}  // namespace gearbox
