#include "bindings/litert/host_graph.h"

#include <algorithm>
#include <set>
#include <string_view>
#include <vector>

#include "base/fingerprint.h"
#include "base/status_macros.h"
#include "runtime/c/views/op_name.h"
#include "runtime/c/views/tensor_view.h"

namespace gearbox::litert {
namespace {

// Returns false if there is no such subgraph.
bool Visit(Host& host, int index, absl::FunctionRef<void(TfLiteContext*)> visit) {
  TfLiteContext* own = host.context();
  TfLiteContext* other = nullptr;
  if (own->AcquireSubgraphContext(own, index, &other) != kTfLiteOk) return false;
  visit(other);
  own->ReleaseSubgraphContext(own, index);
  return true;
}

template <typename T>
std::string_view BytesOf(absl::Span<const T> items) {
  return {reinterpret_cast<const char*>(items.data()), items.size() * sizeof(T)};
}

// Leaves out what a resize changes.
void AddTensor(TensorView tensor, std::string& digest) {
  const bool has_data = tensor.is_constant() && tensor.data<char>() != nullptr;
  digest = FingerprintOfAll(
      {digest, absl::StrCat(tensor.type(), " ", tensor.zero_point()), BytesOf(tensor.scales()),
       has_data ? BytesOf(AsSpan(tensor.raw()->dims)) : "",
       has_data ? std::string_view(tensor.data<char>(), tensor.bytes()) : ""});
}

void AddSubgraph(TfLiteContext* context, ModelFacts& facts) {
  Host quiet(context);  // The only way to find the last node is to ask for one more.
  std::set<int> used;
  TfLiteNode* node = nullptr;
  TfLiteRegistration* registration = nullptr;
  for (int index = 0;
       context->GetNodeAndRegistration(context, index, &node, &registration) == kTfLiteOk &&
       node->delegate == nullptr;
       ++index) {
    const std::string op = OpName(*registration);
    facts.ops.insert(op);
    const std::string_view custom_options(static_cast<const char*>(node->custom_initial_data),
                                          node->custom_initial_data_size);
    facts.fingerprint = FingerprintOfAll({facts.fingerprint, op, BytesOf(AsSpan(node->inputs)),
                                          BytesOf(AsSpan(node->outputs)), custom_options});
    used.insert(AsSpan(node->inputs).begin(), AsSpan(node->inputs).end());
    for (const int output : AsSpan(node->outputs)) {
      if (output == kTfLiteOptionalTensor) continue;
      used.insert(output);
      const TensorView tensor(&context->tensors[output]);
      facts.quantized |= tensor.type() != kTfLiteFloat32 && tensor.scale() > 0;
    }
  }
  used.erase(kTfLiteOptionalTensor);
  for (const int index : used) AddTensor(TensorView(&context->tensors[index]), facts.fingerprint);
}

bool AreKnown(Host& host, const TfLiteIntArray* tensors, const std::set<int>& unknown) {
  return std::all_of(AsSpan(tensors).begin(), AsSpan(tensors).end(), [&](int index) {
    return index == kTfLiteOptionalTensor ||
           (unknown.count(index) == 0 && host.tensor(index).allocation_type != kTfLiteDynamic);
  });
}

bool PrepareNode(Host& host, TfLiteNode& node, const TfLiteRegistration& registration) {
  // A kernel may be hidden in an operator, whose layout is the host's own business.
  if (registration.prepare == nullptr) {
    return registration.registration_external == nullptr || registration.invoke != nullptr;
  }
  return host.Call([&] { return registration.prepare(host.context(), &node); }).ok();
}

}  // namespace

const TfLiteContext* PrimaryContext(Host& host) {
  const TfLiteContext* primary = host.context();
  Visit(host, 0, [&primary](TfLiteContext* context) { primary = context; });
  return primary;
}

int CountSubgraphs(Host& host) {
  int count = 0;
  while (Visit(host, count, [](TfLiteContext* /*context*/) {})) ++count;
  return count;
}

int SubgraphIndex(Host& host) {
  bool is_own = false;
  const auto compare = [&](TfLiteContext* context) { is_own = context == host.context(); };
  int index = 0;
  while (Visit(host, index, compare) && !is_own) ++index;
  return index;
}

ModelFacts DescribeModel(Host& host) {
  ModelFacts facts;
  const auto add = [&facts](TfLiteContext* context) { AddSubgraph(context, facts); };
  int count = 0;
  while (Visit(host, count, add)) ++count;
  return facts;
}

absl::StatusOr<std::vector<int>> ReadPlan(Host& host) {
  TfLiteContext* context = host.context();
  TfLiteIntArray* lent_plan = nullptr;
  GEARBOX_RETURN_IF_ERROR(
      host.Call([&] { return context->GetExecutionPlan(context, &lent_plan); }));
  return std::vector<int>(AsSpan(lent_plan).begin(), AsSpan(lent_plan).end());
}

absl::StatusOr<LooseNodes> PrepareGraph(Host& host) {
  TfLiteContext* context = host.context();
  GEARBOX_ASSIGN_OR_RETURN(const std::vector<int> plan, ReadPlan(host));
  LooseNodes offered;
  std::set<int> unknown;
  for (const int index : plan) {
    TfLiteNode* node = nullptr;
    TfLiteRegistration* registration = nullptr;
    GEARBOX_RETURN_IF_ERROR(host.Call(
        [&] { return context->GetNodeAndRegistration(context, index, &node, &registration); }));
    // A node that fails is left to the host, which will say so if a resize does not put it right.
    if (!AreKnown(host, node->inputs, unknown) || !PrepareNode(host, *node, *registration) ||
        !AreKnown(host, node->outputs, unknown)) {
      unknown.insert(AsSpan(node->outputs).begin(), AsSpan(node->outputs).end());
    } else if (node->delegate == nullptr) {
      offered.push_back(std::make_shared<LooseNode>(index, *node, *registration));
    }
  }
  return offered;
}

}  // namespace gearbox::litert
