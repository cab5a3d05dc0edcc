#include "bindings/litert/partition.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/status_macros.h"
#include "bindings/litert/rehearsal.h"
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

template <typename Visit>
void ForEachWritableInput(Host& host, const Region& region, Visit visit) {
  for (const int index : AsSpan(region.inputs.get())) {
    if (index == kTfLiteOptionalTensor) continue;
    TfLiteTensor& tensor = host.tensor(index);
    if (tensor.allocation_type != kTfLiteMmapRo && tensor.data.raw != nullptr) visit(tensor);
  }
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

Partition::Partition(Host& host, std::shared_ptr<Session> session, Region region, size_t position,
                     std::unique_ptr<BackEndKernel> kernel)
    : session_(std::move(session)),
      region_(std::move(region)),
      unpackers_(FindUnpackers(host, region_)),
      first_position_(position),
      position_(position),
      kernel_(std::move(kernel)),
      prepared_for_(kernel_ == nullptr ? "" : Shapes(host)) {}

std::string Partition::Shapes(Host& host) const {
  std::string shapes = "=";
  for (const TfLiteIntArray* tensors : {region_.inputs.get(), region_.outputs.get()}) {
    for (const int index : AsSpan(tensors)) {
      if (index == kTfLiteOptionalTensor) continue;
      const TfLiteTensor& tensor = host.tensor(index);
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
  GEARBOX_RETURN_IF_ERROR(session_->dead_end());
  host_kernels_are_ready_ = false;
  if (Shapes(host) == prepared_for_) return absl::OkStatus();
  prepared_for_.clear();
  // Shapes that these refuse are the app's fault, and count against no back end.
  GEARBOX_RETURN_IF_ERROR(PrepareHostKernels(host));
  const bool stays = kernel_ != nullptr && position_ == first_position_ &&
                     kernel_->follows_resizes() && kernel_->Prepare(host).ok();
  if (!stays) GEARBOX_RETURN_IF_ERROR(Reassign(host));
  prepared_for_ = Shapes(host);
  return absl::OkStatus();
}

absl::Status Partition::PrepareHostKernels(Host& host) {
  for (const auto& node : region_.nodes) {
    const int dynamic_before = CountDynamic(host, node->node.outputs);
    GEARBOX_RETURN_IF_ERROR(AtNode(*node, node->Prepare(host)));
    if (CountDynamic(host, node->node.outputs) > dynamic_before) {
      return AtNode(*node, Unsupported("a resize has made its shape depend on data"));
    }
  }
  return absl::OkStatus();
}

absl::Status Partition::Reassign(Host& host) {
  kernel_.reset();
  session_->StockTensors(host);
  const size_t position_before = position_;
  const std::vector<Session::Step>& steps = session_->steps();
  // What a working back end declines may go to the CPU even under settings that allow no fallback.
  bool may_use_cpu = false;
  for (position_ = first_position_; position_ < steps.size(); ++position_) {
    if (steps[position_].candidate->is_cpu()) {
      may_use_cpu = true;
      break;
    }
    if (steps[position_].is_for_leftovers && position_ != first_position_ && !may_use_cpu) continue;
    if (const std::shared_ptr<BackEnd> back_end = session_->BackEndAt(position_)) {
      absl::StatusOr<std::unique_ptr<BackEndKernel>> kernel = Rehearse(host, back_end, region_);
      if (kernel.ok())
        kernel_ = *std::move(kernel);
      else
        session_->Fail(position_, Outcome::kCompilationError, kernel.status());
    }
    GEARBOX_RETURN_IF_ERROR(session_->dead_end());
    if (kernel_ != nullptr) break;
    may_use_cpu |= !steps[position_].has_failed || steps[position_].is_for_leftovers;
  }
  if (kernel_ == nullptr && !may_use_cpu) return session_->GiveUp();
  if (kernel_ == nullptr && !IsSelfContained()) {
    return Unsupported("its delegate has rewired the nodes, so nothing else can run them");
  }
  return position_ == position_before ? absl::OkStatus() : AnnounceMove();
}

absl::Status Partition::AnnounceMove() {
  const std::vector<Session::Step>& steps = session_->steps();
  const Session::Step& first = steps[first_position_];
  const bool has_step = position_ < steps.size();
  if (position_ != first_position_ && !first.has_failed) {
    const std::string declined =
        absl::StrCat(first.candidate->name, " no longer takes the partition at node ",
                     region_.nodes.front()->index);
    if (!has_step && region_.is_whole_model && session_->supervisor().decision().pass_over_idle) {
      position_ = first_position_;
      return Unsupported(declined, ", and the policy is strict");
    }
    session_->supervisor().Warn(absl::StrCat(declined, ", which goes to ",
                                             has_step ? steps[position_].candidate->name : "cpu"));
  }
  if (has_step && !first.is_for_leftovers) session_->Select(position_, "");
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
  // The time of a part of a model says nothing that could be compared between arms.
  if (!region_.is_whole_model) return Run(host);
  experiments::Participation& participation = session_->supervisor().participation();
  const auto begun = participation.BeginRun();
  GEARBOX_RETURN_IF_ERROR(Run(host));
  participation.EndRun(begun);
  return absl::OkStatus();
}

absl::Status Partition::Run(Host& host) {
  // The host may have freed a dynamic output since it was last resized.
  GEARBOX_RETURN_IF_ERROR(inner_tensors_.Lend(host, region_.outputs.get()));
  if (kernel_ != nullptr) GEARBOX_RETURN_IF_ERROR(InvokeHostKernels(host, unpackers_));
  while (kernel_ != nullptr) {
    if (!session_->steps()[position_].has_failed) {
      absl::Status status = InvokeBackEnd(host);
      // Without fallback the back end stays, and the next run may succeed.
      if (status.ok() || !session_->supervisor().decision().fall_back_on_execution_error) {
        return status;
      }
      session_->Fail(position_, Outcome::kExecutionError, status);
    }
    GEARBOX_RETURN_IF_ERROR(session_->dead_end());
    GEARBOX_RETURN_IF_ERROR(Reassign(host));
  }
  GEARBOX_RETURN_IF_ERROR(session_->dead_end());
  // As LiteRT finishes allocating, it empties the temporaries of the nodes that it has delegated.
  if (!host_kernels_are_ready_) GEARBOX_RETURN_IF_ERROR(PrepareHostKernels(host));
  host_kernels_are_ready_ = true;
  return InvokeHostKernels(host, region_.nodes);
}

// After a failure the inputs are as they were, if anything else will be given them.
absl::Status Partition::InvokeBackEnd(Host& host) {
  if (kernel_->back_end().delegate->leaves_inputs_intact() ||
      !session_->supervisor().decision().fall_back_on_execution_error) {
    return kernel_->Invoke(host);
  }
  saved_inputs_.clear();
  ForEachWritableInput(host, region_, [this](const TfLiteTensor& tensor) {
    saved_inputs_.append(tensor.data.raw, tensor.bytes);
  });
  absl::Status status = kernel_->Invoke(host);
  if (status.ok()) return status;
  size_t offset = 0;
  ForEachWritableInput(host, region_, [&](TfLiteTensor& tensor) {
    offset += saved_inputs_.copy(tensor.data.raw, tensor.bytes, offset);
  });
  return status;
}

absl::Status Partition::InvokeHostKernels(Host& host, const LooseNodes& nodes) {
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
