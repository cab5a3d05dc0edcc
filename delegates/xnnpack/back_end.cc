// Divides the work between XNNPACK and the engine. The engine takes what it runs faster on this
// kind of processor, and what XNNPACK cannot run or would get wrong. XNNPACK takes the rest.

#include "delegates/xnnpack/back_end.h"

#include <cpuinfo.h>

#include <utility>

#include "base/status_macros.h"
#include "delegates/cpu/layers/layers.h"
#include "delegates/xnnpack/lowering.h"
#include "delegates/xnnpack/segment.h"

namespace gearbox::xnnpack {
namespace {

// Of a convolution or a fully connected op. docs/performance-on-arm.md has the estimates.
bool IsFasterInXnnpack(const graph::Node& node) {
  const graph::Value filter = node.input(1);
  if (filter.type() != kTfLiteInt8 && filter.type() != kTfLiteInt4) return false;
  // Matrix units, which XNNPACK uses for signed weights only.
  if (!compute::kIsArm64) return cpuinfo_has_x86_amx_int8();
  if (node.code() != kTfLiteBuiltinFullyConnected) return false;
  // The engine reads both kinds of weights in place. With NEON's narrow vectors, it then spends too
  // long on the end of each block, or on widening bytes for a single row.
  if (filter.blockwise() != nullptr) return true;
  return node.input(0).type() == kTfLiteInt8 && !cpuinfo_has_arm_neon_dot() &&
         node.output().elements() <= 2 * int64_t{filter.dim(0)};
}

// Whether XNNPACK would fill out the window of a float convolution with zero weights, under which
// it reads the next pixel's inputs. An infinity there would become NaN. It does so when each
// channel is filtered alone, but for the sizes of its kernels.
bool PadsWindow(const graph::Node& node) {
  const bool is_depthwise = node.code() == kTfLiteBuiltinDepthwiseConv2d;
  if (!is_depthwise && node.code() != kTfLiteBuiltinConv2d) return false;
  const graph::Value filter = node.input(1);
  const int channels = node.input(0).dim(3);
  if (filter.type() != kTfLiteFloat32 || node.output().dim(3) != channels ||
      (!is_depthwise && filter.dim(3) != 1)) {
    return false;
  }
  const int64_t taps = int64_t{filter.dim(1)} * filter.dim(2);
  const bool is_pointwise = taps == 1 && node.output().shape() == node.input(0).shape();
  return !is_pointwise && taps != 3 && taps != 4 && taps != 9 && taps != 25;
}

// Whether it is a dynamic-range convolution that XNNPACK has no kernel for.
bool LacksKernel(const graph::Node& node) {
  const bool is_depthwise = node.code() == kTfLiteBuiltinDepthwiseConv2d;
  if (!is_depthwise && node.code() != kTfLiteBuiltinConv2d) return false;
  const cpu::ImageQuantizing how = cpu::ImageQuantizingOf(node);
  return how == cpu::ImageQuantizing::kSymmetric ||
         (is_depthwise && how != cpu::ImageQuantizing::kNone);
}

// Whether it is a dynamic-range product whose weights have a form that XNNPACK lacks.
bool LacksWeights(const graph::Node& node) {
  const graph::Value filter = node.input(1);
  if (node.code() != kTfLiteBuiltinFullyConnected || !filter.present()) return false;
  const TfLiteBlockwiseQuantization* blocks = filter.blockwise();
  return filter.type() == kTfLiteInt2 ||
         (blocks != nullptr && (filter.type() != kTfLiteInt4 || blocks->blocksize < 32));
}

// Whether it is a pool that passes over pixels in a way that XNNPACK does not.
bool Subsamples(const graph::Node& node) {
  const bool is_max = node.code() == kTfLiteBuiltinMaxPool2d;
  if (!is_max && node.code() != kTfLiteBuiltinAveragePool2d) return false;
  const auto& pool = node.options<TfLitePoolParams>();
  return (pool.stride_height > pool.filter_height || pool.stride_width > pool.filter_width) &&
         (is_max || (pool.filter_height == 1 && pool.filter_width == 1));
}

// Whether it is an op, or has a window or a bias, that only the engine may be able to take.
bool IsBeyondXnnpack(const graph::Node& node) {
  const int code = node.code();
  return code == kTfLiteBuiltinResizeNearestNeighbor || code == kTfLiteBuiltinMirrorPad ||
         code == kTfLiteBuiltinReduceMax || code == kTfLiteBuiltinReduceMin || Subsamples(node) ||
         graph::BiasMayOverflow(node);
}

cpu::KernelPreferences PreferencesFor(const Options& options) {
  const bool is_off = options.own_kernels == OwnKernels::kOff || options.Has(kForceFloat16);
  const compute::Kernels* kernels = is_off ? nullptr : compute::BestKernels();
  return {kernels, options.own_kernels == OwnKernels::kAll ? nullptr : IsFasterInXnnpack,
          [](const graph::Node& node) {
            return LacksKernel(node) || LacksWeights(node) || PadsWindow(node) ||
                   IsBeyondXnnpack(node);
          },
          !options.Has(kNoDynamicQuantization), options.Has(kSignedQuantized)};
}

class Provider : public cpu::Provider {
 public:
  Provider(const Options& options, std::atomic<int>& last_error) : context_{options, last_error} {}

  // Lowers the node in a dry run, so that the flags mean the same whoever runs it.
  absl::Status Check(const graph::Node& node, const cpu::KernelSelector& selector) const override {
    if (LacksWeights(node) && !context_.options.Has(kNoDynamicQuantization) &&
        selector.MakeStreamed(node) != nullptr) {
      return absl::OkStatus();
    }
    if (selector.kernels() != nullptr && graph::CheckCompleteness(node).ok() &&
        IsBeyondXnnpack(node)) {
      return cpu::CheckNode(node, selector);
    }
    SubgraphBuilder dry_run(context_.options, nullptr, {}, {});
    LowerNode(node, dry_run);
    GEARBOX_RETURN_IF_ERROR(dry_run.status());
    const char* reason = dry_run.missing_kernel();
    if (reason == nullptr && selector.kernels() != nullptr && PadsWindow(node)) {
      reason = "XNNPACK's kernel for this window would turn an infinity into NaN";
    }
    if (reason == nullptr || selector.MakeLayer(node) != nullptr) return absl::OkStatus();
    return Unsupported(reason);
  }

  std::unique_ptr<cpu::SegmentBuilder> NewSegmentBuilder(graph::WeightStore& store) override {
    return xnnpack::NewSegmentBuilder(context_, store);
  }

  void TrimMemory() override { context_.workspace.reset(); }

 private:
  RuntimeContext context_;
};

}  // namespace

BackEnd::BackEnd(const Options& options, std::shared_ptr<graph::WeightCache> weight_cache,
                 std::shared_ptr<DelegateObserver> observer)
    : cpu::BackEnd(
          {PreferencesFor(options), options.threads, options.profile, options.Has(kForceFloat16),
           std::move(weight_cache), std::move(observer), options.precisions},
          NewPthreadpool),
      options_(options) {}

std::unique_ptr<cpu::Provider> BackEnd::NewProvider() {
  return std::make_unique<Provider>(options_, last_error_);
}

}  // namespace gearbox::xnnpack
