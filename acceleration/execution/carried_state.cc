#include "acceleration/execution/carried_state.h"

#include <algorithm>
#include <utility>

#include "base/status_macros.h"
#include "runtime/c/views/tensor_view.h"

namespace gearbox {
namespace {

std::string FormOf(TensorView tensor) {
  std::string form = absl::StrCat(TypeName(tensor.type()), " ", tensor.shape());
  if (tensor.is_quantized()) {
    absl::StrAppend(&form, " with scale ", tensor.scale(), " and zero point ", tensor.zero_point());
  }
  return form;
}

// Whether the input can take the output's values as they are.
bool CanTake(TensorView input, TensorView output) {
  if (!SameTypeAndQuantization(input, output) || input.rank() != output.rank()) return false;
  const absl::Span<const int> declared = AsSpan(input.raw()->dims_signature);
  for (int axis = 0; axis < input.rank(); ++axis) {
    const bool is_free = static_cast<size_t>(axis) < declared.size() && declared[axis] == -1;
    if (!is_free && input.dim(axis) != output.dim(axis)) return false;
  }
  return true;
}

bool CanBeCarried(TensorView tensor) {
  return BitsPerElement(tensor.type()) > 0 && tensor.type() != kTfLiteResource &&
         !tensor.is_variable();
}

class InterpreterRunner final : public CacheRunner {
 public:
  explicit InterpreterRunner(DelegatedInterpreter& interpreter) : interpreter_(interpreter) {}

  std::vector<CacheUpdate> PlanCacheUpdates(const IoBindings& entry) override {
    return gearbox::PlanCacheUpdates(entry, interpreter_);
  }
  absl::Status RunWithPatches(IoBindings& entry, absl::Span<const CachePatch> patches) override {
    return gearbox::RunWithPatches(entry, interpreter_, patches);
  }

 private:
  DelegatedInterpreter& interpreter_;
};

}  // namespace

// Which ports share a state.

IoTensor& CarriedState::End::tensor() const {
  return is_input ? entry->input_memory(position) : entry->output_memory(position);
}

std::string CarriedState::End::Describe() const {
  const EntryPoint& point = entry->entry();
  std::string text = absl::StrCat(is_input ? "input " : "output ", position, " '",
                                  (is_input ? point.inputs : point.outputs)[position].name, "'");
  if (!point.signature.empty()) absl::StrAppend(&text, " of '", point.signature, "'");
  return text;
}

bool CarriedState::End::operator==(const End& other) const {
  return entry == other.entry && is_input == other.is_input && position == other.position;
}

CarriedState::State::State(const IoTensor& like)
    : value(like.get(), IoTensor::Use::kInPart),
      spare(like.get(), IoTensor::Use::kInPart),
      first_dims(AsSpan(like.get().dims).begin(), AsSpan(like.get().dims).end()) {
  value.SetAllocator(like.allocator());
  spare.SetAllocator(like.allocator());
}

void CarriedState::State::Publish() {
  for (const End& end : ends) end.tensor().Share(value);
}

CarriedState::CarriedState(const InterpreterParts& parts)
    : parts_{parts.model, parts.resolver, parts.registry} {}

CarriedState::State* CarriedState::StateOf(const End& end) {
  for (State& state : states_) {
    if (std::find(state.ends.begin(), state.ends.end(), end) != state.ends.end()) return &state;
  }
  return nullptr;
}

// The state of `first` stays, with its value. If it has none, a new one starts as zeros.
absl::Status CarriedState::Join(const End& first, const End& second) {
  State* kept = StateOf(first);
  State* const other = StateOf(second);
  if (kept != nullptr && kept == other) return absl::OkStatus();
  std::vector<End> ends = kept != nullptr ? kept->ends : std::vector<End>{first};
  for (const End& end : other != nullptr ? other->ends : std::vector<End>{second}) {
    for (const End& present : ends) {
      if (end.is_input || present.is_input || end.entry != present.entry) continue;
      return Invalid(present.Describe(), " and ", end.Describe(), " would both go to one input");
    }
    ends.push_back(end);
  }
  if (kept == nullptr) {
    kept = &states_.emplace_back(first.tensor());
    if (absl::Status status = kept->value.Reshape(kept->first_dims); !status.ok()) {
      states_.pop_back();
      return status;
    }
    if (kept->value.get().params.zero_point != 0) kept->value.Clear();
  }
  states_.remove_if([other](const State& state) { return &state == other; });
  kept->ends = std::move(ends);
  kept->Publish();
  plans_.clear();
  return absl::OkStatus();
}

absl::Status CarriedState::Carry(IoBindings& from, size_t output, IoBindings& to, size_t input) {
  if (output >= from.outputs().size()) {
    return Invalid("there is no output ", output, ": the model has ", from.outputs().size());
  }
  if (input >= to.inputs().size()) {
    return Invalid("there is no input ", input, ": the model has ", to.inputs().size());
  }
  const End source = {&from, false, output};
  const End target = {&to, true, input};
  for (const End& end : {source, target}) {
    if (CanBeCarried(TensorView(&end.tensor().get()))) continue;
    return Unsupported(end.Describe(), " is a variable or holds no numbers, and cannot be carried");
  }
  const TensorView given(&from.output(output));
  const TensorView taken(&to.input(input));
  if (!CanTake(taken, given)) {
    return Invalid(source.Describe(), " is ", FormOf(given), ", but ", target.Describe(), " is ",
                   FormOf(taken));
  }
  const bool only_source_has_state = StateOf(target) == nullptr && StateOf(source) != nullptr;
  return only_source_has_state ? Join(source, target) : Join(target, source);
}

absl::StatusOr<size_t> CarriedState::FindNamedStates() {
  if (!named_ends_.empty()) return named_ends_.size();
  GEARBOX_ASSIGN_OR_RETURN(const auto fresh, DelegatedInterpreter::Create(parts_));
  const tflite::Interpreter& model = fresh->interpreter();
  // By name and form. Inputs come first, since they give a state its first shape.
  std::map<std::string, std::vector<NamedPort>> ports;
  for (const bool is_input : {true, false}) {
    for (const std::string* signature : model.signature_keys()) {
      const char* key = signature->c_str();
      const int subgraph = model.GetSubgraphIndexFromSignature(key);
      for (const auto& [name, index] :
           is_input ? model.signature_inputs(key) : model.signature_outputs(key)) {
        const TensorView tensor(model.tensor(subgraph, static_cast<int>(index)));
        if (!CanBeCarried(tensor)) continue;
        ports[absl::StrCat(FormOf(tensor), "\n", name)].push_back(
            {subgraph, static_cast<int>(index), is_input, 0});
      }
    }
  }
  for (auto& [name, alike] : ports) {
    if (!alike.front().is_input || alike.back().is_input) continue;
    for (NamedPort& port : alike) port.name = named_ends_.size();
    named_ports_.insert(named_ports_.end(), alike.begin(), alike.end());
    named_ends_.emplace_back();
  }
  if (!named_ends_.empty()) return named_ends_.size();
  return Invalid("no output of a signature has the name, type and shape of an input");
}

absl::Status CarriedState::OnEntryAdded(IoBindings& entry) {
  for (const NamedPort& named : named_ports_) {
    if (named.subgraph != entry.entry().subgraph_index) continue;
    const std::vector<Port>& ports = named.is_input ? entry.entry().inputs : entry.entry().outputs;
    const auto port = std::find_if(ports.begin(), ports.end(), [&named](const Port& one) {
      return one.tensor_index == named.tensor;
    });
    if (port == ports.end()) continue;
    const End end = {&entry, named.is_input, static_cast<size_t>(port - ports.begin())};
    std::optional<End>& first = named_ends_[named.name];
    if (!first) first = end;
    if (!(*first == end)) GEARBOX_RETURN_IF_ERROR(Join(*first, end));
  }
  return absl::OkStatus();
}

void CarriedState::OnResized(IoBindings& entry, size_t input) {
  State* const state = StateOf({&entry, true, input});
  const absl::Span<const int> dims = AsSpan(entry.input(input).dims);
  if (state == nullptr || dims == AsSpan(state->value.get().dims)) return;
  state->first_dims.assign(dims.begin(), dims.end());
  state->value.Share(entry.input_memory(input));
  state->value.Clear();
  state->Publish();
}

void CarriedState::Reset() {
  for (State& state : states_) {
    // Only a state that has shrunk needs memory for this. If there is none, it keeps its shape.
    state.value.Reshape(state.first_dims).IgnoreError();
    state.value.Clear();
    state.Publish();
  }
}

// Running.

CarriedState::Plan& CarriedState::PlanFor(IoBindings& entry, CacheRunner& runner,
                                          bool may_be_undone) {
  const EntryPoint& point = entry.entry();
  Plan& plan = plans_[point.subgraph_index];
  if (plan.entry == &entry && plan.fit == entry.fit_count() &&
      (plan.may_be_undone || !may_be_undone)) {
    return plan;
  }
  plan.entry = &entry;
  plan.fit = entry.fit_count();
  plan.may_be_undone = may_be_undone;
  plan.updates = runner.PlanCacheUpdates(entry);
  plan.writes.clear();
  plan.needs_regions = false;
  plan.finder.reset();
  for (State& state : states_) {
    std::vector<size_t> inputs;
    std::optional<size_t> output;
    for (const End& end : state.ends) {
      if (end.entry != &entry) continue;
      if (end.is_input) inputs.push_back(end.position);
      if (!end.is_input) output = end.position;
    }
    if (!output) continue;
    Write& write = plan.writes.emplace_back(Write{&state, *output});
    const auto update = std::find_if(plan.updates.begin(), plan.updates.end(), [&](auto& one) {
      return one.output == *output && inputs == std::vector<size_t>{one.input};
    });
    if (update == plan.updates.end()) continue;
    write.update = update - plan.updates.begin();
    write.best_method = update->can_be_in_place ? Method::kInPlace : Method::kPatch;
    plan.needs_regions |= may_be_undone || !update->can_be_in_place;
  }
  if (plan.needs_regions) MakeFinder(plan);
  return plan;
}

// The CPU kernels may be unable to run a model that a delegate can. Its buffers are then swapped.
void CarriedState::MakeFinder(Plan& plan) {
  if (cpu_ == nullptr) cpu_ = DelegatedInterpreter::Create(parts_).value_or(nullptr);
  if (cpu_ == nullptr) return;
  if (cpu_->Allocate(plan.entry->entry(), plan.entry->shapes()).ok()) {
    plan.finder.emplace(cpu_->interpreter(), plan.entry->entry(), plan.updates);
    return;
  }
  for (auto& [subgraph, other] : plans_) {
    if (&other != &plan) other.entry = nullptr;
  }
  cpu_.reset();
}

absl::Status CarriedState::Begin(Plan& plan, Write& write, bool has_regions) {
  State& state = *write.state;
  IoTensor& output = plan.entry->output_memory(write.output);
  const Region* region = has_regions && write.update ? plan.finder->region(*write.update) : nullptr;
  const bool needs_region = plan.may_be_undone || write.best_method == Method::kPatch;
  if (write.best_method == Method::kSwap || (needs_region && region == nullptr) ||
      AsSpan(output.get().dims) != AsSpan(state.value.get().dims)) {
    GEARBOX_RETURN_IF_ERROR(state.spare.Reshape(AsSpan(output.get().dims)));
    output.Share(state.spare);
    return absl::OkStatus();
  }
  write.method = write.best_method;
  write.region = needs_region ? region : nullptr;
  output.Share(state.value);
  if (plan.may_be_undone) region->Gather(state.value.get().data.raw, write.old_values);
  return absl::OkStatus();
}

absl::Status CarriedState::Run(IoBindings& entry, DelegatedInterpreter& interpreter,
                               bool may_be_undone) {
  InterpreterRunner runner(interpreter);
  return Run(entry, runner, may_be_undone);
}

absl::Status CarriedState::Run(IoBindings& entry, CacheRunner& runner, bool may_be_undone) {
  Undo();
  Plan& plan = PlanFor(entry, runner, may_be_undone);
  running_ = &plan;
  const bool has_regions = plan.finder && plan.finder->Find(entry.inputs());
  // The run is going to meet the same error, and report it.
  if (plan.finder && !has_regions) cpu_->ForgetErrors();
  for (Write& write : plan.writes) GEARBOX_RETURN_IF_ERROR(Begin(plan, write, has_regions));
  patches_.clear();
  for (const Write& write : plan.writes) {
    if (write.method == Method::kPatch) patches_.push_back({write.output, write.region});
  }
  return runner.RunWithPatches(entry, patches_);
}

absl::Span<const CacheWrite> CarriedState::CacheWrites() {
  cache_writes_.clear();
  if (running_ == nullptr) return cache_writes_;
  for (Write& write : running_->writes) {
    if (write.region == nullptr) continue;
    write.region->Gather(write.state->value.get().data.raw, write.new_values);
    cache_writes_.push_back(
        {running_->updates[*write.update].input, write.output, write.new_values});
  }
  return cache_writes_;
}

void CarriedState::Undo() {
  if (running_ == nullptr) return;
  for (Write& write : running_->writes) {
    if (write.region != nullptr && running_->may_be_undone) {
      write.region->Scatter(write.old_values, write.state->value.get().data.raw);
    }
  }
  Finish();
}

void CarriedState::Finish() {
  for (Write& write : running_->writes) {
    write.method = Method::kSwap;
    write.region = nullptr;
  }
  running_ = nullptr;
}

void CarriedState::EndRun(bool is_accepted) {
  if (running_ == nullptr) return;
  for (const Write& write : running_->writes) {
    if (write.method != Method::kSwap) continue;
    State& state = *write.state;
    if (is_accepted) {
      state.spare.Share(state.value);
      state.value.Share(running_->entry->output_memory(write.output));
    }
    state.Publish();
  }
  is_accepted ? Finish() : Undo();
}

}  // namespace gearbox
