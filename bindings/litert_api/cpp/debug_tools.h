// Prints an interpreter for a person to read. The text is not LiteRT's, and may change.

#pragma once

#include <cstdio>
#include <iterator>
#include <string>
#include <vector>

#include "bindings/litert_api/cpp/kernel_util.h"
#include "runtime/interpreter.h"
#include "schema/enums_generated.h"

namespace gearbox::litert_api {

inline std::string ListText(const TfLiteIntArray* values) {
  return values == nullptr ? "[]" : tflite::GetShapeDebugString(values);
}

inline void PrintNode(int index, const TfLiteNode& node, const TfLiteRegistration& kernel) {
  const auto code = static_cast<tflite::BuiltinOperator>(kernel.builtin_code);
  std::printf("  Node %d: %s %s -> %s", index,
              kernel.custom_name ? kernel.custom_name : tflite::EnumNameBuiltinOperator(code),
              ListText(node.inputs).c_str(), ListText(node.outputs).c_str());
  if (node.delegate != nullptr) {
    const auto& partition = *static_cast<const TfLiteDelegateParams*>(node.builtin_data);
    std::printf(", in place of nodes %s", ListText(partition.nodes_to_replace).c_str());
  }
  std::printf("\n");
}

}  // namespace gearbox::litert_api

namespace tflite {
inline namespace gearbox_abi {

// The enumerator's name.
inline const char* AllocTypeName(TfLiteAllocationType type) {
  constexpr const char* kNames[] = {
      "kTfLiteMemNone", "kTfLiteMmapRo",       "kTfLiteArenaRw", "kTfLiteArenaRwPersistent",
      "kTfLiteDynamic", "kTfLitePersistentRo", "kTfLiteCustom",  "kTfLiteVariantObject",
      "kTfLiteNonCpu"};
  return static_cast<size_t>(type) < std::size(kNames) ? kNames[type] : "unknown";
}

// Each subgraph's tensors, nodes and plan, on standard output. The numbers are columns' widths.
inline void PrintInterpreterState(const Interpreter* interpreter, int32_t name_width = 25,
                                  int32_t type_width = 15, int32_t allocation_width = 18) {
  using gearbox::litert_api::ListText;
  const auto text = [](const std::vector<int>& list) {
    return ListText(BuildTfLiteArray(list).get());
  };
  for (int number = 0; const Subgraph* subgraph = interpreter->subgraph(number); ++number) {
    std::printf("Subgraph %d: inputs %s, outputs %s\n", number, text(subgraph->inputs()).c_str(),
                text(subgraph->outputs()).c_str());
    for (int index = 0; const TfLiteTensor* tensor = subgraph->tensor(index); ++index) {
      std::printf("  Tensor %3d: %-*s %-*s %-*s %s, %zu bytes\n", index, name_width,
                  tensor->name ? tensor->name : "", type_width, TfLiteTypeGetName(tensor->type),
                  allocation_width, AllocTypeName(tensor->allocation_type),
                  ListText(tensor->dims).c_str(), tensor->bytes);
    }
    for (int index = 0; const auto* node = subgraph->node_and_registration(index); ++index) {
      gearbox::litert_api::PrintNode(index, node->first, node->second);
    }
    std::printf("  Execution plan: %s\n", text(subgraph->execution_plan()).c_str());
  }
}

}  // namespace gearbox_abi
}  // namespace tflite
