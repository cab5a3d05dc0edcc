// A segment is a run of nodes that becomes one XNNPACK runtime, and one stage of the engine's plan.
// Creating a runtime is slow, so each is kept under a signature of all that XNNPACK fixes at
// creation. After a resize, a segment with the same signature only reshapes the old runtime.

#include "delegates/xnnpack/segment.h"

#include <pthreadpool.h>
#include <xnnpack.h>

#include <algorithm>
#include <map>
#include <string_view>
#include <utility>
#include <vector>

#include "base/status_macros.h"
#include "delegates/xnnpack/lowering.h"

namespace gearbox::xnnpack {
namespace {

using cpu::Buffer;
using cpu::Buffers;

// What a partition keeps from one plan to the next. Each member may read those before it.
struct PartitionState {
  // By all that XNNPACK fixes when it creates a runtime.
  using Runtimes = std::map<std::vector<uint64_t>, std::shared_ptr<xnn_runtime>>;

  WeightsProvider weights;
  KeptConstants constants;
  Runtimes runtimes;
  // While planning: those of the last plan, which only need reshaping if they come out the same.
  Runtimes spare_runtimes;
};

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

class Segment : public cpu::Stage {
 public:
  Segment(RuntimeContext& context, pthreadpool_t pool) : context_(context), pool_(pool) {
    uses_pool = pool != nullptr;
  }

  absl::Status Prepare(const graph::Partition& nodes, PartitionState& state, Buffers& buffers) {
    if (!state.spare_runtimes.empty()) {
      const SubgraphBuilder dry_run = Lower(context_.options, nodes, nullptr);
      GEARBOX_RETURN_IF_ERROR(dry_run.status());
      auto spare = state.spare_runtimes.extract(Signature(nodes, dry_run));
      if (spare) runtime_ = spare.mapped();
      if (spare && Reshape(nodes, dry_run, buffers).ok()) {
        state.runtimes.insert(std::move(spare));
        return absl::OkStatus();
      }
    }
    const SubgraphBuilder builder = Lower(context_.options, nodes, &state.constants);
    GEARBOX_RETURN_IF_ERROR(builder.status());
    GEARBOX_RETURN_IF_ERROR(Build(nodes, builder, state));
    GEARBOX_RETURN_IF_ERROR(Reshape(nodes, builder, buffers));
    state.runtimes[Signature(nodes, builder)] = runtime_;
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
    if (status != xnn_status_success) context_.last_error = status;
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
                     PartitionState& state) {
    const Options& options = context_.options;
    xnn_workspace_t workspace = context_.workspace.get();
    if (workspace == nullptr) {
      GEARBOX_RETURN_IF_ERROR(Check(xnn_create_workspace(&workspace)));
      context_.workspace.reset(workspace);
    }
    const auto create = [&](const SubgraphBuilder& source, uint32_t flags) {
      source.NameWeights(state.weights, flags);
      if (options.profile) flags |= XNN_FLAG_BASIC_PROFILING;
      if (options.Has(kTransientIndirection)) flags |= XNN_FLAG_TRANSIENT_INDIRECTION_BUFFER;
      xnn_runtime_t runtime = nullptr;
      const xnn_status status = xnn_create_runtime_v4(source.subgraph(), state.weights.get(),
                                                      workspace, pool_, flags, &runtime);
      runtime_.reset(runtime, xnn_delete_runtime);
      return status;
    };
    if (!options.Has(kForceFloat16)) return Check(create(builder, 0));
    const xnn_status status = create(builder, XNN_FLAG_FORCE_FP16_INFERENCE);
    if (status != xnn_status_unsupported_parameter) return Check(status);
    // Some op here has no float16 form. The partition keeps its own precision.
    return Check(create(Lower(options, nodes, &state.constants), 0));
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

  RuntimeContext& context_;
  pthreadpool_t pool_;
  std::shared_ptr<xnn_runtime> runtime_;
  std::vector<xnn_external_value> externals_;
  std::vector<const Buffer*> buffers_;  // One for each external value.
};

class Pthreadpool : public cpu::Workers {
 public:
  explicit Pthreadpool(int threads) : pool_(pthreadpool_create(threads), pthreadpool_destroy) {}

  // Null if threads could not be started. To pthreadpool, that means the caller's.
  pthreadpool_t get() const { return pool_.get(); }
  int count() const override { return static_cast<int>(pthreadpool_get_threads_count(get())); }

  void Run(absl::FunctionRef<void(int)> work, bool then_sleep) override {
    pthreadpool_parallelize_1d(
        get(),
        [](void* function, size_t thread) {
          (*static_cast<decltype(work)*>(function))(static_cast<int>(thread));
        },
        &work, count(),
        PTHREADPOOL_FLAG_DISABLE_DENORMALS | (then_sleep ? PTHREADPOOL_FLAG_YIELD_WORKERS : 0));
  }

 private:
  std::unique_ptr<pthreadpool, decltype(&pthreadpool_destroy)> pool_;
};

class SegmentBuilder : public cpu::SegmentBuilder {
 public:
  SegmentBuilder(RuntimeContext& context, graph::WeightStore& store)
      : context_(context), state_{WeightsProvider(store)} {}

  void BeginPlan() override { state_.spare_runtimes = std::exchange(state_.runtimes, {}); }
  void EndPlan() override { state_.spare_runtimes.clear(); }

  absl::StatusOr<std::unique_ptr<cpu::Stage>> Build(const graph::Partition& nodes,
                                                    cpu::Workers* workers,
                                                    Buffers& buffers) override {
    auto segment = std::make_unique<Segment>(
        context_, workers != nullptr ? static_cast<Pthreadpool*>(workers)->get() : nullptr);
    GEARBOX_RETURN_IF_ERROR(segment->Prepare(nodes, state_, buffers));
    return segment;
  }

 private:
  RuntimeContext& context_;
  PartitionState state_;
};

}  // namespace

std::unique_ptr<cpu::Workers> NewPthreadpool(int threads) {
  auto workers = std::make_unique<Pthreadpool>(threads);
  workers->Sleep();  // The real pthreadpool's workers begin by spinning.
  return workers;
}

std::unique_ptr<cpu::SegmentBuilder> NewSegmentBuilder(RuntimeContext& context,
                                                       graph::WeightStore& store) {
  return std::make_unique<SegmentBuilder>(context, store);
}

}  // namespace gearbox::xnnpack
