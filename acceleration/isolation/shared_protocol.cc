#include "acceleration/isolation/shared_protocol.h"

#include <algorithm>
#include <type_traits>

#include "base/wire.h"

namespace gearbox::protocol {
namespace {

// Each message lists its fields once, to a Coder that either writes or reads them.
template <bool kWrites>
class Coder {
 public:
  template <typename T>
  using Ref = std::conditional_t<kWrites, const T&, T&>;
  using Stream = std::conditional_t<kWrites, wire::Writer, wire::Reader>;

  explicit Coder(Stream& stream) : stream_(stream) {}

  void Code(Ref<Configuration> self) { All(self.entry_subgraph, self.times_nodes, self.times_ops); }
  void Code(Ref<Mapping> self) { All(self.block, self.freed_blocks); }
  void Code(Ref<Description> self) { All(self.placement, self.outputs, self.cache_updates); }
  void Code(Ref<EncodedState> self) { All(self.variables, self.tables); }
  void Code(Ref<SharedRun> self) {
    All(self.signature, self.input_places, self.inputs, self.output_places, self.patches,
        self.variables);
  }
  void Code(Ref<SharedResult> self) {
    All(self.outputs, self.variable_inputs, self.variables, self.tables);
  }

 private:
  void Code(Ref<PlacementReport> self) {
    All(self.primary.total_nodes, self.primary.delegated_nodes, self.primary.partitions,
        self.leftovers_delegated, self.entry_nodes, self.entry_delegated_nodes);
  }
  void Code(Ref<PortShape> self) { All(self.dims, self.is_dynamic); }
  void Code(Ref<CacheUpdate> self) {
    All(self.input, self.output, self.node, self.path, self.can_be_in_place);
  }
  void Code(Ref<Place> self) { All(self.block, self.offset, self.room); }
  void Code(Ref<Value> self) { All(self.dims, self.bytes, self.data); }
  void Code(Ref<SharedRun::Patch> self) { All(self.output, self.region.ranges()); }
  void Code(Ref<Region::Range> self) { All(self.offset, self.bytes); }

  void Code(Ref<std::string_view> text) { Text(text); }
  void Code(Ref<std::string> text) { Text(text); }
  void Code(Ref<std::optional<std::string_view>> text) {
    bool is_present = text.has_value();
    Field(is_present);
    if constexpr (!kWrites) text = is_present ? std::optional(std::string_view()) : std::nullopt;
    if (is_present) Text(*text);
  }

  template <typename T>
  void Text(T& text) {
    if constexpr (kWrites) {
      stream_.Text(text);
    } else {
      text = stream_.View();
    }
  }

  template <typename T>
  struct IsList : std::false_type {};
  template <typename T>
  struct IsList<std::vector<T>> : std::true_type {};

  template <typename T>
  void Field(T& field) {
    if constexpr (IsList<std::remove_const_t<T>>::value) {
      if constexpr (kWrites) stream_.Count(field.size());
      if constexpr (!kWrites) field.resize(stream_.Count());
      for (auto& element : field) Field(element);
    } else if constexpr (!std::is_integral_v<T>) {
      Code(field);
    } else if constexpr (kWrites) {
      stream_.Number(static_cast<int64_t>(field));
    } else {
      field = static_cast<T>(stream_.Number());
    }
  }

  template <typename... Fields>
  void All(Fields&... fields) {
    (Field(fields), ...);
  }

  Stream& stream_;
};

template <typename Message>
std::string EncodeAny(const Message& message) {
  wire::Writer out;
  Coder<true>(out).Code(message);
  return out.Take();
}

template <typename Message>
bool DecodeAny(std::string_view bytes, Message& message) {
  wire::Reader in(bytes);
  Coder<false>(in).Code(message);
  return in.Finished();
}

}  // namespace

std::string Encode(const Configuration& configuration) { return EncodeAny(configuration); }
std::string Encode(const Mapping& mapping) { return EncodeAny(mapping); }
std::string Encode(const Description& description) { return EncodeAny(description); }
std::string Encode(const EncodedState& state) { return EncodeAny(state); }
std::string Encode(const SharedRun& run) { return EncodeAny(run); }
std::string Encode(const SharedResult& result) { return EncodeAny(result); }

bool Decode(std::string_view bytes, Configuration& configuration) {
  return DecodeAny(bytes, configuration);
}
bool Decode(std::string_view bytes, Mapping& mapping) { return DecodeAny(bytes, mapping); }
bool Decode(std::string_view bytes, Description& description) {
  return DecodeAny(bytes, description);
}
bool Decode(std::string_view bytes, EncodedState& state) { return DecodeAny(bytes, state); }
bool Decode(std::string_view bytes, SharedRun& run) { return DecodeAny(bytes, run); }
bool Decode(std::string_view bytes, SharedResult& result) { return DecodeAny(bytes, result); }

bool IsSound(const SharedResult& result, const SharedRun& run) {
  const auto fits = [](const Value& value, const Place& place) {
    return value.data || value.bytes <= place.room;
  };
  return fits(result.variables, run.variables) &&
         std::equal(result.outputs.begin(), result.outputs.end(), run.output_places.begin(),
                    run.output_places.end(), fits);
}

void Describe(const TfLiteTensor& tensor, Value& value) {
  value.dims.assign(AsSpan(tensor.dims).begin(), AsSpan(tensor.dims).end());
  value.bytes = tensor.data.raw == nullptr ? 0 : tensor.bytes;
  value.data.reset();
}

absl::Status Assign(const Value& value, const char* place, IoTensor& tensor) {
  TfLiteTensor source = {};
  source.data.raw_const = value.data ? value.data->data() : place;
  source.bytes = value.data ? value.data->size() : value.bytes;
  const TfLiteTensor& now = tensor.get();
  if (source.data.raw == now.data.raw && source.bytes == now.bytes &&
      AsSpan(now.dims) == absl::MakeConstSpan(value.dims)) {
    return absl::OkStatus();
  }
  const IntArrayPtr dims = MakeIntArray(value.dims);
  source.dims = dims.get();
  return tensor.CopyFrom(source);
}

}  // namespace gearbox::protocol
