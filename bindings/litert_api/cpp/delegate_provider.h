// Delegates from command-line flags, as LiteRT's examples get them: --use_gpu, --use_xnnpack and
// --external_delegate_path, with their main options.

#pragma once

#include <algorithm>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "bindings/litert_api/cpp/flags.h"
#include "bindings/litert_api/cpp/tool_params.h"
#include "bindings/litert_api/delegates/external.h"
#include "bindings/litert_api/delegates/gpu.h"
#include "bindings/litert_api/delegates/xnnpack.h"
#include "runtime/c/delegate_ptr.h"

namespace gearbox::litert_api {

// Calls `visit(name, default, usage)` for each flag.
template <typename Visit>
void VisitDelegateFlags(const Visit& visit) {
  visit("num_threads", int32_t{-1}, "threads for XNNPACK; -1 for the interpreter's");
  visit("max_delegated_partitions", int32_t{0}, "the most partitions on the GPU; 0 for one");
  visit("use_gpu", false, "run on the GPU");
  visit("gpu_precision_loss_allowed", true, "let the GPU compute in float16");
  visit("gpu_experimental_enable_quant", true, "let the GPU run quantised models");
  visit("gpu_inference_for_sustained_speed", false, "tune the GPU's kernels as it starts");
  visit("use_xnnpack", false, "apply XNNPACK explicitly");
  visit("xnnpack_force_fp16", false, "make XNNPACK compute in float16");
  visit("xnnpack_weight_cache_file_path", std::string(), "a file for packed weights");
  visit("external_delegate_path", std::string(), "a delegate's library");
  visit("external_delegate_options", std::string(), "its options, as key:value;key:value");
}

inline tflite::TfLiteDelegatePtr GpuDelegateFrom(const tflite::tools::ToolParams& params) {
  TfLiteGpuDelegateOptionsV2 options = TfLiteGpuDelegateOptionsV2Default();
  options.is_precision_loss_allowed = params.Get<bool>("gpu_precision_loss_allowed");
  options.max_delegated_partitions = params.Get<int32_t>("max_delegated_partitions");
  if (!params.Get<bool>("gpu_experimental_enable_quant")) options.experimental_flags = 0;
  if (params.Get<bool>("gpu_inference_for_sustained_speed")) {
    options.inference_preference = TFLITE_GPU_INFERENCE_PREFERENCE_SUSTAINED_SPEED;
  }
  return {TfLiteGpuDelegateV2Create(&options), TfLiteGpuDelegateV2Delete};
}

inline tflite::TfLiteDelegatePtr XnnpackDelegateFrom(const tflite::tools::ToolParams& params) {
  TfLiteXNNPackDelegateOptions options = TfLiteXNNPackDelegateOptionsDefault();
  options.num_threads = params.Get<int32_t>("num_threads");
  if (params.Get<bool>("xnnpack_force_fp16")) {
    options.flags |= TFLITE_XNNPACK_DELEGATE_FLAG_FORCE_FP16;
  }
  const auto cache = params.Get<std::string>("xnnpack_weight_cache_file_path");
  options.weight_cache_file_path = cache.c_str();
  return {TfLiteXNNPackDelegateCreate(&options), TfLiteXNNPackDelegateDelete};
}

// Null, after a message, if the options are faulty.
inline tflite::TfLiteDelegatePtr ExternalDelegateFrom(const tflite::tools::ToolParams& params) {
  const auto path = params.Get<std::string>("external_delegate_path");
  std::istringstream text(params.Get<std::string>("external_delegate_options"));
  std::vector<std::string> pairs;
  for (std::string pair; std::getline(text, pair, ';');) {
    if (!pair.empty()) pairs.push_back(pair);
  }
  TfLiteExternalDelegateOptions options = TfLiteExternalDelegateOptionsDefault(path.c_str());
  for (std::string& pair : pairs) {
    const size_t colon = pair.find(':');
    if (colon == std::string::npos ||
        options.insert(&options, pair.c_str(), pair.c_str() + colon + 1) != kTfLiteOk) {
      tflite::DefaultErrorReporter()->Report(
          "external_delegate_options: '%s' has no colon, or is one too many", pair.c_str());
      return NullDelegate();
    }
    pair[colon] = '\0';
  }
  return {TfLiteExternalDelegateCreate(&options), TfLiteExternalDelegateDelete};
}

}  // namespace gearbox::litert_api

namespace tflite::tools {
inline namespace gearbox_abi {

using TfLiteDelegatePtr = tflite::TfLiteDelegatePtr;

// Says which kind a provided delegate is. An app cannot add providers of its own.
class DelegateProvider final {
 public:
  constexpr explicit DelegateProvider(const char* name) : name_(name) {}
  std::string GetName() const { return name_; }

 private:
  const char* name_;
};

class ProvidedDelegateList {
 public:
  struct ProvidedDelegate {
    const DelegateProvider* provider;
    TfLiteDelegatePtr delegate;
    int rank;  // The position in argv of the flag that asked for it.
  };

  // `params` must outlive the list and its flags.
  explicit ProvidedDelegateList(ToolParams* params) : params_(params) {}

  // Adds each flag's default to the parameters.
  void AddAllDelegateParams() const {
    gearbox::litert_api::VisitDelegateFlags([&](const char* name, auto value, const char*) {
      if (!params_->HasParam(name)) params_->AddParam(name, ToolParam::Create(value));
    });
  }

  // Flags that set the parameters.
  void AppendCmdlineFlags(std::vector<Flag>& flags) const {
    gearbox::litert_api::VisitDelegateFlags([&](const char* name, auto value, const char* usage) {
      const auto set = [params = params_, name](const decltype(value)& given, int position) {
        params->Set(name, given, position);
      };
      flags.emplace_back(name, set, value, usage, Flag::kOptional);
    });
  }

  void RemoveCmdlineFlag(std::vector<Flag>& flags, const std::string& name) const {
    const auto is_it = [&name](const Flag& flag) { return flag.GetFlagName() == name; };
    flags.erase(std::remove_if(flags.begin(), flags.end(), is_it), flags.end());
  }

  // Those that the parameters ask for, by rank. One that is faulty is null, so applying it fails.
  std::vector<ProvidedDelegate> CreateAllRankedDelegates(const ToolParams& params) const {
    namespace api = gearbox::litert_api;
    static constexpr DelegateProvider kGpu("GPU"), kXnnpack("XNNPACK"), kExternal("EXTERNAL");
    std::vector<ProvidedDelegate> all;
    if (params.Get<bool>("use_gpu")) {
      all.push_back({&kGpu, api::GpuDelegateFrom(params), params.GetPosition<bool>("use_gpu")});
    }
    if (!params.Get<std::string>("external_delegate_path").empty()) {
      all.push_back({&kExternal, api::ExternalDelegateFrom(params),
                     params.GetPosition<std::string>("external_delegate_path")});
    }
    if (params.Get<bool>("use_xnnpack")) {
      all.push_back(
          {&kXnnpack, api::XnnpackDelegateFrom(params), params.GetPosition<bool>("use_xnnpack")});
    }
    std::stable_sort(all.begin(), all.end(),
                     [](const auto& a, const auto& b) { return a.rank < b.rank; });
    return all;
  }
  std::vector<ProvidedDelegate> CreateAllRankedDelegates() const {
    return CreateAllRankedDelegates(*params_);
  }

 private:
  ToolParams* const params_;
};

}  // namespace gearbox_abi
}  // namespace tflite::tools
