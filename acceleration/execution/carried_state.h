// Tensors that outputs are carried over to inputs in.
//
// A state is one value, which all its ports show between runs. A run gives it a new value in the
// cheapest of three ways that is safe:
//
//   kInPlace  The output is a cache update (see cache_update.h), and the back end gets the same
//             memory for both ends.
//   kPatch    The same graph, on a back end that makes no such promise. It writes a tensor of its
//             own, and the region is copied from there to the state.
//   kSwap     Any other. The back end writes a second buffer, and the two then change places.
//
// The first two change the state before the run is accepted. Another attempt writes the same region
// and never reads it before that, so fallback needs nothing more. The region's old bytes are saved
// for when no attempt succeeds.

#pragma once

#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "acceleration/execution/cache_update.h"
#include "acceleration/execution/state_carrier.h"

namespace gearbox {

class CarriedState final : public StateCarrier {
 public:
  // Borrows what `parts` points at. Entries must outlive this.
  explicit CarriedState(const InterpreterParts& parts);

  // Makes the two ports show one state, with all that either shared before. A failure changes
  // nothing.
  absl::Status Carry(IoBindings& from, size_t output, IoBindings& to, size_t input);
  // Finds the states that signatures' names give, and counts them. Entries join them in
  // OnEntryAdded.
  absl::StatusOr<size_t> FindNamedStates();

  absl::Status OnEntryAdded(IoBindings& entry) override;
  void OnResized(IoBindings& entry, size_t input) override;
  void Reset() override;
  absl::Status Run(IoBindings& entry, DelegatedInterpreter& interpreter,
                   bool may_be_undone) override;
  absl::Status Run(IoBindings& entry, CacheRunner& runner, bool may_be_undone) override;
  absl::Span<const CacheWrite> CacheWrites() override;
  void EndRun(bool is_accepted) override;

 private:
  struct End {
    IoTensor& tensor() const;
    std::string Describe() const;
    bool operator==(const End& other) const;

    IoBindings* entry;
    bool is_input;
    size_t position;
  };

  struct State {
    explicit State(const IoTensor& like);
    void Publish();

    IoTensor value;
    IoTensor spare;  // Has memory only once it has been needed.
    std::vector<int> first_dims;
    std::vector<End> ends;
  };

  // A port of a signature, for the entries that are not open yet.
  struct NamedPort {
    int subgraph;
    int tensor;
    bool is_input;
    size_t name;  // An index of `named_ends_`.
  };

  enum class Method : uint8_t { kInPlace, kPatch, kSwap };

  // How one entry point gives one state its new value.
  struct Write {
    State* state;
    size_t output;
    std::optional<size_t> update;  // An index of the plan's.
    Method best_method = Method::kSwap;
    // Of the attempt in progress.
    Method method = Method::kSwap;
    const Region* region = nullptr;
    std::string old_values;
    std::string new_values;
  };

  // Holds until its entry is fitted again.
  struct Plan {
    IoBindings* entry = nullptr;
    uint64_t fit = 0;
    bool may_be_undone = false;
    std::vector<CacheUpdate> updates;
    std::vector<Write> writes;
    bool needs_regions = false;
    std::optional<RegionFinder> finder;
  };

  State* StateOf(const End& end);
  absl::Status Join(const End& first, const End& second);
  Plan& PlanFor(IoBindings& entry, CacheRunner& runner, bool may_be_undone);
  void MakeFinder(Plan& plan);
  absl::Status Begin(Plan& plan, Write& write, bool has_regions);
  // Each ends the attempt in progress.
  void Undo();
  void Finish();

  InterpreterParts parts_;
  std::list<State> states_;
  std::vector<NamedPort> named_ports_;
  std::vector<std::optional<End>> named_ends_;  // The first port of each name that has joined.

  std::unique_ptr<DelegatedInterpreter> cpu_;  // For the finders.
  std::map<int, Plan> plans_;                  // By subgraph.
  Plan* running_ = nullptr;
  std::vector<CachePatch> patches_;
  std::vector<CacheWrite> cache_writes_;
};

}  // namespace gearbox
