#include "bindings/litert/partition.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/status_macros.h"
#include "bindings/litert/dry_run.h"
#include "runtime/c/builtin_ops.h"
#include "runtime/c/views/op_name.h"

namespace gearbox::litert {
namespace {

absl::Status AtNode(const LooseNode& node, const absl::Status& status) {
  if (status.ok()) return status;
  return At(absl::StrCat("node ", node.index, " (", OpName(node.registration), ")"), status);
}

int CountDynamic(Host& host, const TfLiteIntArray* tensors) {
  return static_cast<int>(
      std::count_if(AsSpan(tensors).begin(), AsSpan(tensors).end(), [&host](int index) {
        return index != kTfLiteOptionalTensor &&
               host.tensor(index).allocation_type == kTfLiteDynamic;
      }));
}

bool HasNonFinite(const std::vector<TfLiteTensor*>& tensors) {
  return std::any_of(tensors.begin(), tensors.end(), [](const TfLiteTensor* tensor) {
    return Numbers(tensor->type, tensor->data.raw, tensor->bytes).has_non_finite();
  });
}

// The nodes that unpack constants for others outside the region, in their order.
LooseNodes FindUnpackers(Host& host, const Region& region) {
  LooseNodes unpackers;
  std::set<int> unpacked;
  for (const auto& each : region.nodes) {
    const int code = each->registration.builtin_code;
    if (code != kTfLiteBuiltinDequantize && code != kTfLiteBuiltinDensify) continue;
    const int input = each->node.inputs->data[0];
    if (host.tensor(input).allocation_type != kTfLiteMmapRo && unpacked.count(input) == 0) continue;
    unpacked.insert(each->node.outputs->data[0]);
    unpackers.push_back(each);
  }
  const absl::Span<const int> outputs = AsSpan(region.outputs.get());
  std::set<int> needed(outputs.begin(), outputs.end());
  LooseNodes found;
  for (auto each = unpackers.rbegin(); each != unpackers.rend(); ++each) {
    if (needed.count((*each)->node.outputs->data[0]) == 0) continue;
    needed.insert((*each)->node.inputs->data[0]);
    found.push_back(*each);
  }
  return {found.rbegin(), found.rend()};
}

}  // namespace

// One candidate's way of running the region: its own back end, or if that declines it, the one for
// leftover nodes, or else the host's kernels.
class Partition::RegionExecutor final : public Executor {
 public:
  RegionExecutor(Partition& partition, const Candidate& candidate)
      : partition_(partition), candidate_(candidate) {}

  // With a kernel that is prepared for the present shapes.
  void Adopt(std::unique_ptr<BackEndKernel> kernel) {
    kernel_ = std::move(kernel);
    is_own_ = !IsLeftover();
    prepared_at_ = partition_.resizes_;
  }

  absl::Status Prepare(const Layout& /*layout*/) override {
    if (prepared_at_ == partition_.resizes_) return absl::OkStatus();
    const bool stays = kernel_ != nullptr && (is_own_ || IsLeftover()) &&
                       kernel_->follows_resizes() && kernel_->Prepare(*partition_.host_).ok();
    if (!stays) GEARBOX_RETURN_IF_ERROR(FindKernel());
    prepared_at_ = partition_.resizes_;
    return absl::OkStatus();
  }

  bool IsIdle() const override { return !candidate_.is_cpu() && !is_own_ && !HasHalfLeftovers(); }

  absl::Status Bind() override {
    bound_at_ = partition_.resizes_;
    return absl::OkStatus();
  }
  bool IsBound() const override { return bound_at_ == partition_.resizes_; }

  absl::Status Run() override {
    if (kernel_ == nullptr) {
      partition_.SaveInputs(/*only_variables=*/true);
      GEARBOX_RETURN_IF_ERROR(partition_.RunOnHost());
      partition_.FindTensors();
      return absl::OkStatus();
    }
    GEARBOX_RETURN_IF_ERROR(partition_.InvokeHostKernels(partition_.unpackers_));
    const bool is_repeatable =
        checks_runs_ || session().launch().decision().fall_back_on_execution_error;
    if (is_repeatable) partition_.SaveInputs(kernel_->back_end().delegate->leaves_inputs_intact());
    GEARBOX_RETURN_IF_ERROR(kernel_->Invoke(*partition_.host_));
    partition_.FindTensors();
    return checks_finite_ && is_own_ && !partition_.has_reference_ ? CheckFiniteOnHost()
                                                                   : absl::OkStatus();
  }

  // The host holds the variables, so only a run that is in progress has anything to undo.
  absl::Status SaveState() override { return absl::OkStatus(); }
  void RestoreState() override { partition_.RestoreInputs(); }

 private:
  Session& session() const { return *partition_.session_; }
  bool IsLeftover() const {
    return partition_.is_leftover_ && &candidate_ == &partition_.first_candidate_;
  }
  // Those are guarded as a part of the candidate.
  bool HasHalfLeftovers() const {
    return kernel_ != nullptr && IsLeftover() &&
           PrecisionOf(*candidate_.for_leftovers) != Precision::kSingle;
  }

  absl::Status FindKernel() {
    const bool had_own = is_own_;
    const bool had_kernel = std::exchange(kernel_, nullptr) != nullptr;
    Host& host = *partition_.host_;
    session().StockTensors(host);
    if (!candidate_.is_cpu() && !IsLeftover()) {
      GEARBOX_ASSIGN_OR_RETURN(const auto back_end, session().BackEndFor(candidate_));
      GEARBOX_ASSIGN_OR_RETURN(kernel_, DryRun(host, back_end, partition_.region_));
    }
    is_own_ = kernel_ != nullptr;
    if (const auto other = is_own_ ? nullptr : session().BackEndForLeftovers(candidate_)) {
      kernel_ = DryRun(host, other, partition_.region_).value_or(nullptr);
    }
    if (kernel_ == nullptr && !partition_.IsSelfContained()) {
      return Unsupported("its delegate has rewired the nodes, so nothing else can run them");
    }
    if (had_own ? !is_own_ : had_kernel && kernel_ == nullptr) {
      session().launch().log().Warn(absl::StrCat(
          (had_own ? candidate_ : *candidate_.for_leftovers).name,
          " no longer takes the partition at node ", partition_.region_.nodes.front()->index,
          ", which goes to ", kernel_ != nullptr ? candidate_.for_leftovers->name : "cpu"));
    }
    return absl::OkStatus();
  }

  // The guard cannot repeat a run of ops that only the host has kernels for.
  absl::Status CheckFiniteOnHost() {
    if (partition_.nodes_.uses_resources() || !HasNonFinite(partition_.outputs_)) {
      return absl::OkStatus();
    }
    partition_.RestoreInputs();
    GEARBOX_RETURN_IF_ERROR(partition_.RunOnHost());
    partition_.FindTensors();
    if (HasNonFinite(partition_.outputs_)) return absl::OkStatus();
    constexpr char kReason[] = "it gave NaN or an infinity, and LiteRT's kernels do not";
    if (!HasNonFinite(partition_.inputs_)) {
      session().launch().Quarantine(candidate_, Outcome::kWrong, kReason);
    }
    return Invalid(kReason);
  }

  Partition& partition_;
  const Candidate& candidate_;
  const bool checks_finite_ = session().launch().ProtectionOf(candidate_).checks_finite;
  const bool checks_runs_ = session().launch().ProtectionOf(candidate_).checks_runs();
  std::unique_ptr<BackEndKernel> kernel_;  // Null while the host's kernels are used.
  bool is_own_ = false;                    // Whether the kernel is the candidate's own.
  std::optional<uint64_t> prepared_at_;    // By the partition's count of resizes.
  std::optional<uint64_t> bound_at_;
};

Partition::Partition(Host& host, std::shared_ptr<Session> session, Region region, Origin origin)
    : session_(std::move(session)),
      host_(&host),
      region_(std::move(region)),
      nodes_(host, region_.subgraph_index, region_.nodes, region_.outputs.get()),
      unpackers_(FindUnpackers(host, region_)),
      first_candidate_(session_->launch().decision().candidates[origin.position]),
      is_leftover_(origin.is_leftover),
      has_reference_(session_->launch().ProtectionOf(first_candidate_).checks_runs() &&
                     nodes_.HasReference(host)),
      prepared_for_(Shapes()),
      executor_(CandidateChain(session_->launch(), session_->validator(), *this)) {
  auto first = std::make_unique<RegionExecutor>(*this, first_candidate_);
  if (origin.kernel != nullptr) first->Adopt(std::move(origin.kernel));
  // Its candidate has been validated on the whole subgraph.
  executor_.StartWith(
      {origin.position, &first_candidate_, std::move(first), {nodes_.entry().signature}});
}

absl::StatusOr<std::unique_ptr<Executor>> Partition::CreateExecutor(LaunchContext& /*launch*/,
                                                                    const Candidate& candidate) {
  if (!candidate.is_cpu()) GEARBOX_RETURN_IF_ERROR(session_->BackEndFor(candidate).status());
  return std::make_unique<RegionExecutor>(*this, candidate);
}

absl::StatusOr<ReferenceModel> Partition::ReferenceFor(const EntryShapes& /*graph*/) {
  // It holds a copy of the weights, so it is kept only while the guard or validation has it.
  if (const std::shared_ptr<const void> owner = reference_owner_.lock()) {
    return ReferenceModel{reference_.parts, reference_.inputs, owner};
  }
  GEARBOX_ASSIGN_OR_RETURN(ReferenceModel model, nodes_.Write(*host_));
  reference_ = {model.parts, model.inputs};
  reference_owner_ = model.owner;
  return model;
}

void Partition::OnFailed(LaunchContext& /*launch*/, const Failure& failure) {
  session_->OnFailed(failure);
}

void Partition::OnSelected(LaunchContext& /*launch*/, const Candidate& candidate,
                           Executor& /*executor*/) {
  if (&candidate != &first_candidate_) session_->OnSelected(candidate, "");
}

std::string Partition::Shapes() const {
  std::string shapes = "=";
  for (const TfLiteIntArray* tensors : {region_.inputs.get(), region_.outputs.get()}) {
    for (const int index : AsSpan(tensors)) {
      if (index == kTfLiteOptionalTensor) continue;
      const TfLiteTensor& tensor = host_->tensor(index);
      if (tensor.allocation_type == kTfLiteMmapRo || tensor.dims == nullptr) continue;
      shapes.append(reinterpret_cast<const char*>(tensor.dims),
                    TfLiteIntArrayGetSizeInBytes(tensor.dims->size));
      // Such values follow from shapes elsewhere, and kernels read them while preparing.
      if (tensor.allocation_type == kTfLitePersistentRo && tensor.data.raw != nullptr) {
        shapes.append(tensor.data.raw, tensor.bytes);
      }
    }
  }
  return shapes;
}

absl::Status Partition::Prepare(Host& host) {
  host_ = &host;
  host_kernels_are_ready_ = false;
  if (Shapes() != prepared_for_) {
    prepared_for_.clear();
    reference_owner_.reset();
    ++resizes_;
    // Shapes that these refuse are the app's fault, and count against no back end.
    GEARBOX_RETURN_IF_ERROR(PrepareHostKernels());
  }
  GEARBOX_RETURN_IF_ERROR(executor_.Prepare());
  prepared_for_ = Shapes();
  return absl::OkStatus();
}

absl::Status Partition::PrepareHostKernels() {
  Host& host = *host_;
  for (const auto& node : region_.nodes) {
    const int dynamic_before = CountDynamic(host, node->node.outputs);
    GEARBOX_RETURN_IF_ERROR(AtNode(*node, node->Prepare(host)));
    if (CountDynamic(host, node->node.outputs) > dynamic_before) {
      return AtNode(*node, Unsupported("a resize has made its shape depend on data"));
    }
  }
  return absl::OkStatus();
}

// Whether the host keeps alive all that the original nodes read.
bool Partition::IsSelfContained() const {
  const absl::Span<const int> inputs = AsSpan(region_.inputs.get());
  std::set<int> present(inputs.begin(), inputs.end());
  present.insert(kTfLiteOptionalTensor);
  for (const auto& node : region_.nodes) {
    for (const int input : AsSpan(node->node.inputs)) {
      if (present.count(input) == 0) return false;
    }
    present.insert(AsSpan(node->node.outputs).begin(), AsSpan(node->node.outputs).end());
  }
  return true;
}

absl::Status Partition::Invoke(Host& host) {
  host_ = &host;
  // The host may have freed a dynamic output since it was last resized.
  GEARBOX_RETURN_IF_ERROR(inner_tensors_.Lend(host, region_.outputs.get()));
  absl::Status status = executor_.Run();
  saved_inputs_.clear();
  return status;
}

void Partition::SaveInputs(bool only_variables) {
  saved_inputs_.clear();
  saved_bytes_.clear();
  for (const Port& port : nodes_.entry().inputs) {
    const TfLiteTensor& tensor = host_->tensor(port.tensor_index);
    if (tensor.data.raw == nullptr || (only_variables && !tensor.is_variable)) continue;
    saved_inputs_.emplace_back(port.tensor_index, tensor);
    saved_bytes_.append(tensor.data.raw, tensor.bytes);
  }
  char* next = saved_bytes_.data();
  for (auto& [index, saved] : saved_inputs_)
    saved.data.raw = std::exchange(next, next + saved.bytes);
}

void Partition::RestoreInputs() {
  for (const auto& [index, saved] : saved_inputs_) {
    std::copy_n(saved.data.raw, saved.bytes, host_->tensor(index).data.raw);
  }
}

// The host's array of tensors moves when it grows.
void Partition::FindTensors() {
  inputs_.clear();
  outputs_.clear();
  auto saved = saved_inputs_.begin();
  for (const Port& port : nodes_.entry().inputs) {
    const bool is_saved = saved != saved_inputs_.end() && saved->first == port.tensor_index;
    inputs_.push_back(is_saved ? &(saved++)->second : &host_->tensor(port.tensor_index));
  }
  for (const Port& port : nodes_.entry().outputs)
    outputs_.push_back(&host_->tensor(port.tensor_index));
}

absl::Status Partition::RunOnHost() {
  // As LiteRT finishes allocating, it empties the temporaries of the nodes that it has delegated.
  if (!host_kernels_are_ready_) GEARBOX_RETURN_IF_ERROR(PrepareHostKernels());
  host_kernels_are_ready_ = true;
  return InvokeHostKernels(region_.nodes);
}

absl::Status Partition::InvokeHostKernels(const LooseNodes& nodes) {
  Host& host = *host_;
  absl::Status status;
  for (const auto& node : nodes) {
    if (status.ok()) status = inner_tensors_.Lend(host, node->node.outputs);
    if (status.ok()) status = inner_tensors_.Lend(host, node->node.temporaries);
    if (status.ok()) status = AtNode(*node, node->Invoke(host));
  }
  inner_tensors_.TakeBack(host);
  return status;
}

}  // namespace gearbox::litert
