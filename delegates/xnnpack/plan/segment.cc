#include "delegates/xnnpack/plan/segment.h"

#include <xnnpack.h>

#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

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

void AddInputs(const graph::Node& node, std::vector<int>& tensors) {
  tensors.insert(tensors.end(), node.input_indices().begin(), node.input_indices().end());
  for (const graph::Node& part : node.parts()) AddInputs(part, tensors);
}

SubgraphBuilder Lower(const Options& options, const graph::Partition& nodes,
                      KeptConstants* constants) {
  SubgraphBuilder builder(options, constants, nodes.inputs, nodes.outputs);
  std::vector<int> needed = nodes.outputs;
  for (const graph::Node* node : nodes.nodes) AddInputs(*node, needed);
  std::sort(needed.begin(), needed.end());
  builder.SetNeeded(std::move(needed));
  for (const graph::Node* node : nodes.nodes) {
    if (builder.ok()) LowerNode(*node, builder);
  }
  return builder;
}

void Describe(const graph::Node& node, std::vector<uint64_t>& numbers) {
  const graph::ExtraPadding& pad = node.extra_padding();
  for (const int number : {node.index(), node.code(), node.input_count(), node.output_count(),
                           pad.top, pad.bottom, pad.left, pad.right}) {
    numbers.push_back(number);
  }
  for (int position = 0; position < node.input_count(); ++position) {
    numbers.push_back(node.input(position).identity());
  }
  numbers.insert(numbers.end(), node.output_indices().begin(), node.output_indices().end());
  for (const graph::Node& part : node.parts()) Describe(part, numbers);
}

class Segment : public Stage {
 public:
  Segment(const Environment& environment, pthreadpool_t pool)
      : environment_(environment), pool_(pool) {
    uses_pool = pool != nullptr;
  }

  absl::Status Prepare(const graph::Partition& nodes, Assets& assets, Buffers& buffers) {
    if (!assets.spare_runtimes.empty()) {
      const SubgraphBuilder dry_run = Lower(environment_.options, nodes, nullptr);
      GEARBOX_RETURN_IF_ERROR(dry_run.status());
      auto spare = assets.spare_runtimes.extract(Signature(nodes, dry_run));
      if (spare) runtime_ = spare.mapped();
      if (spare && Reshape(nodes, dry_run, buffers).ok()) {
        assets.runtimes.insert(std::move(spare));
        return absl::OkStatus();
      }
    }
    const SubgraphBuilder builder = Lower(environment_.options, nodes, &assets.constants);
    GEARBOX_RETURN_IF_ERROR(builder.status());
    GEARBOX_RETURN_IF_ERROR(Build(nodes, builder, assets));
    GEARBOX_RETURN_IF_ERROR(Reshape(nodes, builder, buffers));
    assets.runtimes[Signature(nodes, builder)] = runtime_;
    return absl::OkStatus();
  }

  absl::Status Bind() override {
    for (size_t index = 0; index < externals_.size(); ++index) {
      externals_[index].data = buffers_[index]->data;
    }
    return Check(xnn_setup_runtime_v2(runtime_.get(), externals_.size(), externals_.data()));
  }

  absl::Status Run(int /*task*/, bool /*resumes*/, char* /*scratch*/) override {
    return Check(xnn_invoke_runtime(runtime_.get()));
  }

  void Report(std::chrono::nanoseconds /*time*/, TimeReport report) const override {
    const auto names = ProfilingInfo<char>(runtime_.get(), xnn_profile_info_operator_name);
    const auto times = ProfilingInfo<uint64_t>(runtime_.get(), xnn_profile_info_operator_timing);
    size_t next = 0;
    for (size_t index = 0; index < times.size() && next < names.size(); ++index) {
      const std::string_view op(&names[next]);
      report(op, std::chrono::microseconds(times[index]));
      next += op.size() + 1;
    }
  }

 private:
  absl::Status Check(xnn_status status) const {
    if (status != xnn_status_success) environment_.last_error = status;
    return ToStatus(status);
  }

  std::vector<uint64_t> Signature(const graph::Partition& nodes,
                                  const SubgraphBuilder& builder) const {
    std::vector<uint64_t> numbers = {reinterpret_cast<uintptr_t>(pool_), nodes.nodes.size(),
                                     nodes.outputs.size()};
    for (const graph::Node* node : nodes.nodes) Describe(*node, numbers);
    numbers.insert(numbers.end(), nodes.outputs.begin(), nodes.outputs.end());
    numbers.insert(numbers.end(), builder.pinned().begin(), builder.pinned().end());
    return numbers;
  }

  absl::Status Build(const graph::Partition& nodes, const SubgraphBuilder& builder,
                     Assets& assets) {
    const Options& options = environment_.options;
    xnn_workspace_t workspace = environment_.workspace.xnnpack();
    if (workspace == nullptr) return Check(xnn_status_out_of_memory);
    const auto create = [&](const SubgraphBuilder& source, uint32_t flags) {
      source.NameWeights(*assets.store, flags);
      if (options.profile) flags |= XNN_FLAG_BASIC_PROFILING;
      if (options.Has(kTransientIndirection)) flags |= XNN_FLAG_TRANSIENT_INDIRECTION_BUFFER;
      xnn_runtime_t runtime = nullptr;
      const xnn_status status = xnn_create_runtime_v4(source.subgraph(), assets.store->xnnpack(),
                                                      workspace, pool_, flags, &runtime);
      runtime_.reset(runtime, xnn_delete_runtime);
      return status;
    };
    if (!options.Has(kForceFloat16)) return Check(create(builder, 0));
    const xnn_status status = create(builder, XNN_FLAG_FORCE_FP16_INFERENCE);
    if (status != xnn_status_unsupported_parameter) return Check(status);
    // Some op here has no float16 form. The partition keeps its own precision.
    return Check(create(Lower(options, nodes, &assets.constants), 0));
  }

  absl::Status Reshape(const graph::Partition& nodes, const SubgraphBuilder& builder,
                       Buffers& buffers) {
    externals_.clear();
    buffers_.clear();
    uint32_t id = 0;
    for (; id < nodes.inputs.size(); ++id) {
      const graph::Value input = nodes.graph->value(nodes.inputs[id]);
      // An input that only gave sizes or axes has no value in XNNPACK.
      if (!builder.IsDefined(input.index())) continue;
      const std::vector<size_t> dims = Dims(input.shape());
      GEARBOX_RETURN_IF_ERROR(
          Check(xnn_reshape_external_value(runtime_.get(), id, dims.size(), dims.data())));
      AddExternal(id, buffers.Read(input));
    }
    GEARBOX_RETURN_IF_ERROR(Check(xnn_reshape_runtime(runtime_.get())));
    for (const int index : nodes.outputs) {
      GEARBOX_RETURN_IF_ERROR(CheckShape(id, nodes.graph->value(index)));
      AddExternal(id++, buffers.Write(nodes.graph->value(index)));
    }
    return absl::OkStatus();
  }

  void AddExternal(uint32_t id, const Buffer* buffer) {
    externals_.push_back({id, nullptr});
    buffers_.push_back(buffer);
  }

  // The host sized the outputs, so XNNPACK must agree before it may write them.
  absl::Status CheckShape(uint32_t id, TensorView output) const {
    size_t rank = 0;
    size_t dims[XNN_MAX_TENSOR_DIMS];
    GEARBOX_RETURN_IF_ERROR(Check(xnn_get_external_value_shape(runtime_.get(), id, &rank, dims)));
    const Shape found(absl::MakeConstSpan(dims, rank));
    const int common_rank = std::max(found.rank(), output.rank());
    if (found.Extended(common_rank) == output.shape().Extended(common_rank))
      return absl::OkStatus();
    return Unsupported("XNNPACK gives tensor '", output.name(), "' shape ", found, ", not ",
                       output.shape());
  }

  Environment environment_;
  pthreadpool_t pool_;
  std::shared_ptr<xnn_runtime> runtime_;
  std::vector<xnn_external_value> externals_;
  std::vector<const Buffer*> buffers_;  // One for each external value.
};

}  // namespace

absl::StatusOr<std::unique_ptr<Stage>> MakeSegment(const Environment& environment,
                                                   const graph::Partition& nodes,
                                                   pthreadpool_t pool, Assets& assets,
                                                   Buffers& buffers) {
  auto segment = std::make_unique<Segment>(environment, pool);
  GEARBOX_RETURN_IF_ERROR(segment->Prepare(nodes, assets, buffers));
  return segment;
}

}  // namespace gearbox::xnnpack
