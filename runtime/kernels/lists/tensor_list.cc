// Bytes are copied and freed without notice, so items cannot count their references. But every list
// is in some variant tensor of the program. When the items have doubled in size, those tensors are
// searched, and the items that none names are dropped. An id is never used again, so a stale or
// forged one gives an error.

#include "runtime/kernels/lists/tensor_list.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <utility>

#include "base/status_macros.h"
#include "base/unaligned.h"

namespace gearbox::kernels {
namespace {

constexpr uint32_t kMagic = 0x5453494C;  // "LIST"
// Less than this is not worth a search.
constexpr uint64_t kSlackBytes = 256 << 10;

// The ids follow it.
struct Header {
  uint32_t magic;
  int32_t rank;  // -1 if unknown.
  std::array<int64_t, kMaxRank> dims;
};

// An empty item costs something too, or a loop could make them without end.
uint64_t CostOf(uint64_t bytes) { return sizeof(ListItems::Item) + bytes; }

}  // namespace

absl::StatusOr<TensorList> TensorList::Read(TensorView variant) {
  const char* bytes = variant.data<char>();
  const bool has_header = bytes != nullptr && variant.bytes() >= sizeof(Header);
  const Header header = has_header ? LoadElement<Header>(bytes, 0) : Header{};
  if (header.magic != kMagic || header.rank > kMaxRank) {
    return Invalid("tensor '", variant.name(), "' does not hold a list");
  }
  TensorList list;
  if (header.rank >= 0) {
    list.item_shape = Shape(absl::MakeConstSpan(header.dims).first(header.rank));
  }
  list.ids.resize((variant.bytes() - sizeof(Header)) / sizeof(ItemId));
  std::copy_n(bytes + sizeof(Header), list.ids.size() * sizeof(ItemId),
              reinterpret_cast<char*>(list.ids.data()));
  return list;
}

absl::Status TensorList::Write(Op& op, int output) const {
  GEARBOX_RETURN_IF_ERROR(op.SetOutputShape(output, {}));
  const TensorView variant = op.output(output);
  const size_t id_bytes = ids.size() * sizeof(ItemId);
  if (!variant.is_dynamic() ||
      TfLiteTensorRealloc(sizeof(Header) + id_bytes, variant.raw()) != kTfLiteOk) {
    return OverLimit("cannot make room for a list of ", size(), " items");
  }
  Header header = {kMagic, item_shape ? item_shape->rank() : -1, {}};
  if (item_shape) std::copy(item_shape->begin(), item_shape->end(), header.dims.begin());
  StoreElement(variant.data<char>(), 0, header);
  std::copy_n(reinterpret_cast<const char*>(ids.data()), id_bytes,
              variant.data<char>() + sizeof(Header));
  return absl::OkStatus();
}

absl::Status TensorList::Resize(int64_t length) {
  if (length < 0) return Invalid("a list cannot have ", length, " items");
  if (length > kMaxLength) return OverLimit("a list is over the limit of ", kMaxLength, " items");
  ids.resize(length, kUnsetItem);
  return absl::OkStatus();
}

ListItems& ListItems::Of(const Op& op) {
  core::Program& program = core::Subgraph::Of(op.context()).program();
  if (program.list_items == nullptr) program.list_items = std::make_shared<ListItems>(program);
  ListItems& items = *program.list_items;
  if (items.charge_ > 2 * items.kept_charge_ + kSlackBytes) items.DropUnused();
  return items;
}

absl::StatusOr<ItemId> ListItems::Add(TfLiteType type, const Shape& shape, const char* data) {
  const auto bytes = static_cast<uint64_t>(shape.elements() * (BitsPerElement(type) / 8));
  GEARBOX_RETURN_IF_ERROR(program_.budget.Charge(charge_ + CostOf(bytes), charge_));
  items_.emplace(++last_id_, Item{type, shape,
                                  data == nullptr ? std::vector<char>(bytes)
                                                  : std::vector<char>(data, data + bytes)});
  return last_id_;
}

absl::StatusOr<const ListItems::Item*> ListItems::Find(ItemId id) const {
  if (id == kUnsetItem) return nullptr;
  const auto found = items_.find(id);
  if (found == items_.end()) return Invalid("the list was not made by this interpreter");
  return &found->second;
}

void ListItems::DropUnused() {
  std::unordered_map<ItemId, Item> used;
  kept_charge_ = 0;
  for (int subgraph = 0; subgraph < program_.subgraph_count(); ++subgraph) {
    core::TensorTable& tensors = program_.subgraph(subgraph)->tensors();
    for (int index = 0; index < tensors.size(); ++index) {
      if (tensors[index].type != kTfLiteVariant) continue;
      const absl::StatusOr<TensorList> list = TensorList::Read(TensorView(&tensors[index]));
      if (!list.ok()) continue;
      for (const ItemId id : list->ids) {
        auto entry = items_.extract(id);
        if (entry.empty()) continue;
        kept_charge_ += CostOf(entry.mapped().bytes.size());
        used.insert(std::move(entry));
      }
    }
  }
  items_ = std::move(used);
  // Only growth can fail.
  program_.budget.Charge(kept_charge_, charge_).IgnoreError();
}

}  // namespace gearbox::kernels
