#include "delegates/xnnpack/kernel.h"

#include <algorithm>
#include <chrono>
#include <string_view>
#include <utility>

#include "base/status_macros.h"
#include "delegates/xnnpack/lowering.h"

namespace gearbox::xnnpack {
namespace {

template <typename T>
std::vector<T> ProfilingInfo(xnn_runtime_t runtime, xnn_profile_info what) {
  size_t bytes = 0;
  xnn_get_runtime_profiling_info(runtime, what, 0, nullptr, &bytes);
  std::vector<T> values(bytes / sizeof(T));
  if (xnn_get_runtime_profiling_info(runtime, what, bytes, values.data(), &bytes) !=
      xnn_status_success) {
    values.clear();
  }
  return values;
}

}  // namespace

Kernel::Kernel(const Environment& environment, graph::Partition partition)
    : environment_(environment),
      partition_(std::move(partition)),
      runtime_(nullptr, xnn_delete_runtime) {}

absl::Status Kernel::Check(xnn_status status) const {
  if (status != xnn_status_success) environment_.last_error = status;
  return ToStatus(status);
}

TensorView Kernel::ExternalTensor(uint32_t id) const {
  const size_t inputs = partition_.inputs.size();
  const int index = id < inputs ? partition_.inputs[id] : partition_.outputs[id - inputs];
  return TensorView(&partition_.graph->context()->tensors[index]);
}

SubgraphBuilder Kernel::Lower(KeptConstants* kept) const {
  SubgraphBuilder builder(environment_.options, kept, partition_.inputs, partition_.outputs);
  std::vector<int> needed = partition_.outputs;
  for (const graph::Node* node : partition_.nodes) {
    needed.insert(needed.end(), node->input_indices().begin(), node->input_indices().end());
  }
  std::sort(needed.begin(), needed.end());
  builder.SetNeeded(std::move(needed));
  for (const graph::Node* node : partition_.nodes) {
    if (builder.ok()) LowerNode(*node, builder);
  }
  return builder;
}

absl::Status Kernel::Prepare() {
  is_set_up_ = false;
  if (runtime_ != nullptr) {
    const SubgraphBuilder dry_run = Lower(nullptr);
    GEARBOX_RETURN_IF_ERROR(dry_run.status());
    if (dry_run.pinned() == pinned_ && Reshape().ok()) return absl::OkStatus();
  }
  absl::Status status = Build();
  if (status.ok()) status = Reshape();
  if (!status.ok()) runtime_.reset();
  return status;
}

absl::Status Kernel::Build() {
  const Options& options = environment_.options;
  uint32_t flags = options.profile ? XNN_FLAG_BASIC_PROFILING : 0;
  if (options.Has(kTransientIndirection)) flags |= XNN_FLAG_TRANSIENT_INDIRECTION_BUFFER;
  if (options.Has(kForceFloat16)) flags |= XNN_FLAG_FORCE_FP16_INFERENCE;
  runtime_.reset();

  const SubgraphBuilder builder = Lower(&constants_);
  GEARBOX_RETURN_IF_ERROR(builder.status());
  const auto create = [&](const SubgraphBuilder& source, uint32_t runtime_flags) {
    xnn_runtime_t runtime = nullptr;
    const xnn_status status = xnn_create_runtime_v3(
        source.subgraph(), weights_.get(), environment_.thread_pool, runtime_flags, &runtime);
    runtime_.reset(runtime);
    return status;
  };
  xnn_status status = create(builder, flags);
  if (status == xnn_status_unsupported_parameter && options.Has(kForceFloat16)) {
    // Some op here has no float16 form. The partition keeps its own precision.
    status = create(Lower(&constants_), flags & ~XNN_FLAG_FORCE_FP16_INFERENCE);
  }
  GEARBOX_RETURN_IF_ERROR(Check(status));

  pinned_ = builder.pinned();
  externals_.clear();
  const size_t inputs = partition_.inputs.size();
  for (uint32_t id = 0; id < inputs + partition_.outputs.size(); ++id) {
    // An input that only gave sizes or axes has no value in XNNPACK.
    if (id >= inputs || builder.IsDefined(partition_.inputs[id]))
      externals_.push_back({id, nullptr});
  }
  return absl::OkStatus();
}

absl::Status Kernel::Reshape() {
  const size_t inputs = partition_.inputs.size();
  for (const xnn_external_value& external : externals_) {
    if (external.id >= inputs) break;
    const std::vector<size_t> dims = Dims(ExternalTensor(external.id).shape());
    GEARBOX_RETURN_IF_ERROR(
        Check(xnn_reshape_external_value(runtime_.get(), external.id, dims.size(), dims.data())));
  }
  GEARBOX_RETURN_IF_ERROR(Check(xnn_reshape_runtime(runtime_.get())));
  // The host sized the outputs, so XNNPACK must agree before it may write them.
  for (const xnn_external_value& external : externals_) {
    if (external.id < inputs) continue;
    size_t rank = 0;
    size_t dims[XNN_MAX_TENSOR_DIMS];
    GEARBOX_RETURN_IF_ERROR(
        Check(xnn_get_external_value_shape(runtime_.get(), external.id, &rank, dims)));
    const Shape found(absl::MakeConstSpan(dims, rank));
    const TensorView output = ExternalTensor(external.id);
    const int common_rank = std::max(found.rank(), output.rank());
    if (found.Extended(common_rank) != output.shape().Extended(common_rank)) {
      return Unsupported("XNNPACK gives tensor '", output.name(), "' shape ", found, ", not ",
                         output.shape());
    }
  }
  return absl::OkStatus();
}

absl::Status Kernel::Invoke() {
  if (runtime_ == nullptr) return Invalid("the partition is not prepared");
  for (xnn_external_value& external : externals_) {
    void* data = ExternalTensor(external.id).data<void>();
    if (std::exchange(external.data, data) != data) is_set_up_ = false;
  }
  if (!is_set_up_) {
    GEARBOX_RETURN_IF_ERROR(
        Check(xnn_setup_runtime_v2(runtime_.get(), externals_.size(), externals_.data())));
    is_set_up_ = true;
  }
  GEARBOX_RETURN_IF_ERROR(Check(xnn_invoke_runtime(runtime_.get())));
  if (environment_.options.profile && environment_.observer != nullptr) ReportTimes();
  return absl::OkStatus();
}

void Kernel::ReportTimes() const {
  const auto names = ProfilingInfo<char>(runtime_.get(), xnn_profile_info_operator_name);
  const auto times = ProfilingInfo<uint64_t>(runtime_.get(), xnn_profile_info_operator_timing);
  size_t next = 0;
  for (size_t index = 0; index < times.size() && next < names.size(); ++index) {
    const std::string_view name(&names[next]);
    environment_.observer->OnOpTimed(partition_.graph->context(), name,
                                     std::chrono::microseconds(times[index]));
    next += name.size() + 1;
  }
}

}  // namespace gearbox::xnnpack
