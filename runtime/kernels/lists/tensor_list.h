// Lists of tensors, as variant tensors hold them.
//
// Control flow copies a variant's bytes at every step of a loop, so those bytes hold only the ids
// of the items. The items never change, lists share them, and they are kept by the program.

#pragma once

#include <cstdint>
#include <optional>
#include <unordered_map>
#include <vector>

#include "absl/status/statusor.h"
#include "base/shape.h"
#include "runtime/core/program.h"
#include "runtime/kernels/framework/op.h"

namespace gearbox::kernels {

using ItemId = uint64_t;
// An item that was never set. It reads as zeros.
inline constexpr ItemId kUnsetItem = 0;

struct TensorList {
  static constexpr int64_t kMaxLength = 1 << 20;

  // Fails for a variant that no op on lists made.
  static absl::StatusOr<TensorList> Read(TensorView variant);
  // For Invoke.
  absl::Status Write(Op& op, int output = 0) const;

  int64_t size() const { return static_cast<int64_t>(ids.size()); }
  absl::Status Resize(int64_t length);

  // Without a value if even the rank is unknown. An unknown dimension is -1.
  std::optional<Shape> item_shape;
  std::vector<ItemId> ids;
};

class ListItems {
 public:
  struct Item {
    TfLiteType type;
    Shape shape;
    std::vector<char> bytes;
  };

  // Call it once in an op, before adding items: it may drop those that no tensor names.
  static ListItems& Of(const Op& op);

  explicit ListItems(core::Program& program) : program_(program) {}

  // Copies `data`, or makes zeros if that is null. It counts against the memory limit.
  absl::StatusOr<ItemId> Add(TfLiteType type, const Shape& shape, const char* data);
  // Null if the item is unset.
  absl::StatusOr<const Item*> Find(ItemId id) const;

 private:
  void DropUnused();

  core::Program& program_;
  std::unordered_map<ItemId, Item> items_;
  ItemId last_id_ = kUnsetItem;
  uint64_t charge_ = 0;       // Its account in the program's budget.
  uint64_t kept_charge_ = 0;  // What that was after the last DropUnused.
};

}  // namespace gearbox::kernels
