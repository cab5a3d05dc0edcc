// Connects the tensors that the app holds for one subgraph to those of a runner's entry.
//
// The app's tensors are shown the runner's memory, so a run copies nothing. There are two
// exceptions. A tensor that the app has pointed at its own memory is copied. So is a string tensor,
// since apps replace its data and shape as they write it.

#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "acceleration/runner.h"

namespace gearbox::litert_api {

class SubgraphTensors {
 public:
  // `signature` names the entry, and the tensors are in its order.
  SubgraphTensors(std::string signature, const std::vector<TfLiteTensor*>& inputs,
                  const std::vector<TfLiteTensor*>& outputs);

  const std::string& signature() const { return signature_; }
  // As the app has resized them.
  std::map<size_t, std::vector<int>> input_shapes() const;

  // Gives `entry` the inputs' shapes, and the tensors its memory. A failure disconnects.
  absl::Status Connect(Entry& entry);
  // Takes the entry's memory from the tensors.
  void Disconnect();

  absl::Status Run(bool is_cancellable);

  // Keeps one of the tensors in the app's memory.
  absl::Status SetCustomAllocation(const TfLiteTensor* tensor,
                                   const TfLiteCustomAllocation& allocation);

 private:
  struct Link {
    TfLiteTensor* tensor;
    size_t position;
    char* entry_data = nullptr;
    size_t custom_bytes = 0;

    bool is_in_app_memory() const {
      return tensor->data.raw != nullptr && tensor->data.raw != entry_data;
    }
    // Gives the tensor the shape and size of `source`, and its memory unless it has the app's.
    absl::Status Follow(const TfLiteTensor& source);
  };

  absl::Status Allocate(Entry& entry);
  // As LiteRT's AllocateTensors does, it forgets the app's memory too, but for custom allocations.
  void DropData();
  absl::Status SendInput(const Link& link);
  absl::Status ReceiveOutput(Link& link, bool has_values);

  const std::string signature_;
  std::vector<Link> inputs_;
  std::vector<Link> outputs_;
  Entry* entry_ = nullptr;
};

}  // namespace gearbox::litert_api
