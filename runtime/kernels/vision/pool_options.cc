#include "runtime/kernels/vision/pool_options.h"

#include <cstdint>
#include <limits>
#include <vector>

#include "absl/strings/string_view.h"
#include "base/status_macros.h"
#include "runtime/kernels/framework/flex_buffers.h"

namespace gearbox::kernels {
namespace {

// The attributes of TensorFlow's AvgPool3D and MaxPool3D.
struct Attributes {
  std::vector<int64_t> ksize;
  std::vector<int64_t> strides;
  absl::string_view padding;
  absl::string_view data_format;
};

absl::Status ReadSizes(absl::string_view name, const std::vector<int64_t>& list,
                       std::array<int, 3>& sizes) {
  if (list.size() != 5) return Invalid("option ", name, " must be a list of 5 numbers");
  if (list[0] != 1 || list[4] != 1) {
    return Unsupported("option ", name, " must be 1 for the batch and the channels");
  }
  for (int axis = 0; axis < 3; ++axis) {
    const int64_t size = list[axis + 1];
    if (size < 1 || size > std::numeric_limits<int>::max()) {
      return Invalid("option ", name, " holds ", size, ", which is out of range");
    }
    sizes[axis] = static_cast<int>(size);
  }
  return absl::OkStatus();
}

absl::StatusOr<PoolOptions> OptionsFrom(const Attributes& given) {
  if (!given.data_format.empty() && given.data_format != "NDHWC") {
    return Unsupported("option data_format must be NDHWC");
  }
  if (given.padding != "SAME" && given.padding != "VALID") {
    return Invalid("option padding must be SAME or VALID");
  }
  PoolOptions options = {3,
                         {},
                         {},
                         given.padding == "SAME" ? kTfLitePaddingSame : kTfLitePaddingValid,
                         kTfLiteActNone};
  GEARBOX_RETURN_IF_ERROR(ReadSizes("ksize", given.ksize, options.filter));
  GEARBOX_RETURN_IF_ERROR(ReadSizes("strides", given.strides, options.stride));
  return options;
}

// A null value if the options are not a FlexBuffer. The result points into `copy`, which is
// aligned.
flexbuffers::Reference RootOf(const Op& op, std::vector<uint8_t>& copy) {
  copy.assign(op.custom_options().begin(), op.custom_options().end());
  const size_t size = copy.size();
  copy.push_back(0);  // Ends any key that the verifier lets run on.
  std::vector<uint8_t> seen;
  if (!flexbuffers::VerifyBuffer(copy.data(), size, &seen)) return {};
  return flexbuffers::GetRoot(copy.data(), size);
}

absl::string_view TextOf(flexbuffers::Reference value) {
  const flexbuffers::String text = value.AsString();
  return {text.c_str(), text.size()};
}

std::vector<int64_t> IntegersOf(flexbuffers::Reference value) {
  std::vector<int64_t> integers;
  const auto read = [&integers](const auto& list) {
    for (size_t i = 0; i < list.size() && list[i].IsIntOrUint(); ++i) {
      integers.push_back(list[i].AsInt64());
    }
  };
  value.IsTypedVector() ? read(value.AsTypedVector()) : read(value.AsVector());
  return integers;
}

// Reads the fields of a message in Protocol Buffers' wire format.
class Message {
 public:
  // `damaged` is set if this or a message inside it is malformed. Reading then stops.
  Message(absl::string_view bytes, bool& damaged) : rest_(bytes), damaged_(damaged) {}

  // Moves to the next field with this number. False at the end.
  bool Next(uint64_t number) {
    while (!rest_.empty() && !damaged_) {
      const uint64_t tag = TakeVarint(rest_);
      value_ = TakeValue(tag & 7);
      if (tag >> 3 == number) return !damaged_;
    }
    return false;
  }

  // The bytes of the current field, less any length before them.
  absl::string_view value() const { return value_; }

  // The last field with this number, which is the one that counts.
  absl::string_view Last(uint64_t number) const {
    absl::string_view found;
    for (Message copy = *this; copy.Next(number);) found = copy.value();
    return found;
  }

  // A repeated integer, packed or not.
  std::vector<int64_t> Integers(uint64_t number) {
    std::vector<int64_t> integers;
    while (Next(number)) {
      while (!value_.empty()) integers.push_back(static_cast<int64_t>(TakeVarint(value_)));
    }
    return integers;
  }

 private:
  uint64_t TakeVarint(absl::string_view& bytes) {
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
      const auto byte = static_cast<uint8_t>(bytes.front());
      bytes.remove_prefix(1);
      value |= uint64_t{byte & 0x7FU} << shift;
      if (byte < 0x80) return value;
    }
    damaged_ = true;
    return 0;
  }

  absl::string_view TakeValue(uint64_t wire_type) {
    enum WireType : uint8_t { kVarint = 0, kFixed64 = 1, kSized = 2, kFixed32 = 5 };
    uint64_t size = std::numeric_limits<uint64_t>::max();
    if (wire_type == kFixed64) size = 8;
    if (wire_type == kFixed32) size = 4;
    if (wire_type == kSized) size = TakeVarint(rest_);
    if (wire_type == kVarint) {
      absl::string_view after = rest_;
      TakeVarint(after);
      size = rest_.size() - after.size();
    }
    if (size > rest_.size()) {
      damaged_ = true;
      return {};
    }
    const absl::string_view value = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return value;
  }

  absl::string_view rest_;
  absl::string_view value_;
  bool& damaged_;
};

}  // namespace

absl::StatusOr<PoolOptions> BuiltinPoolOptions(const Op& op) {
  const auto& params = op.options<TfLitePoolParams>();
  return PoolOptions{2,
                     {params.filter_height, params.filter_width},
                     {params.stride_height, params.stride_width},
                     params.padding,
                     params.activation};
}

absl::StatusOr<PoolOptions> CustomPool3DOptions(const Op& op) {
  std::vector<uint8_t> bytes;
  const flexbuffers::Reference root = RootOf(op, bytes);
  if (!root.IsMap()) return Invalid("its options are not a FlexBuffer map");
  const flexbuffers::Map map = root.AsMap();
  return OptionsFrom({IntegersOf(map["ksize"]), IntegersOf(map["strides"]), TextOf(map["padding"]),
                      TextOf(map["data_format"])});
}

absl::StatusOr<PoolOptions> FlexPool3DOptions(const Op& op) {
  // The numbers of fields in NodeDef, in an entry of its map, in AttrValue and in that one's list.
  enum Field : uint8_t { kAttr = 5, kKey = 1, kValue = 2, kList = 1, kText = 2, kIntegers = 3 };
  std::vector<uint8_t> bytes;
  const flexbuffers::Reference definition = RootOf(op, bytes).AsVector()[1];
  bool damaged = !definition.IsString();
  Attributes given;
  for (Message node(TextOf(definition), damaged); node.Next(kAttr);) {
    const Message entry(node.value(), damaged);
    const absl::string_view name = entry.Last(kKey);
    const Message value(entry.Last(kValue), damaged);
    if (name == "padding") given.padding = value.Last(kText);
    if (name == "data_format") given.data_format = value.Last(kText);
    if (name == "ksize" || name == "strides") {
      (name == "ksize" ? given.ksize : given.strides) =
          Message(value.Last(kList), damaged).Integers(kIntegers);
    }
  }
  if (damaged) return Invalid("its options do not hold a TensorFlow node");
  return OptionsFrom(given);
}

}  // namespace gearbox::kernels
