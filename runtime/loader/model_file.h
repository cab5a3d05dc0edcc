#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <map>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "flatbuffers/string.h"
#include "flatbuffers/vector.h"

namespace tflite {
inline namespace gearbox_abi {
struct Model;
}  // namespace gearbox_abi
}  // namespace tflite

namespace gearbox::loader {

bool HasModelIdentifier(std::string_view file);
// The end of a message, for what people most often mistake for a model. Empty for anything else.
const char* GuessFormat(std::string_view file);

// Checks that `file`, which is aligned to 4 bytes, is a well-formed model of a known version.
absl::Status VerifyModel(std::string_view file);

// A verified model, with checked access to the data that it refers to by index or by offset.
class ModelFile {
 public:
  // `file` is empty when the extent of the model's buffer is unknown.
  ModelFile(const tflite::Model& model, std::string_view file) : model_(model), file_(file) {}

  const tflite::Model& model() const { return model_; }
  std::string_view bytes() const { return file_; }

  absl::StatusOr<std::string_view> Buffer(uint32_t index) const;
  // Data stored after the flatbuffer.
  absl::StatusOr<std::string_view> Range(uint64_t offset, uint64_t size) const;
  absl::StatusOr<std::map<std::string, std::string_view, std::less<>>> Metadata();

  // Called before copying a list or a name. Many tables can point at one long list, so a small file
  // could otherwise expand without bound.
  absl::Status CountCopied(size_t items);

 private:
  const tflite::Model& model_;
  std::string_view file_;
  size_t copied_ = 0;
};

// An absent vector or string reads as empty.

template <typename T>
size_t SizeOf(const flatbuffers::Vector<T>* vector) {
  return vector == nullptr ? 0 : vector->size();
}

template <typename T>
absl::Span<const T> Items(const flatbuffers::Vector<T>* vector) {
  static_assert(sizeof(T) <= 4, "the verifier does not check that wider elements are aligned");
  return vector == nullptr ? absl::Span<const T>() : absl::MakeSpan(vector->data(), vector->size());
}

// For elements that may not be aligned.
inline int64_t Int64At(const flatbuffers::Vector<int64_t>& vector, size_t index) {
  int64_t value;
  std::memcpy(&value, vector.Data() + index * sizeof(value), sizeof(value));
  return value;
}

inline const char* TextOf(const flatbuffers::String* text) {
  return text == nullptr ? "" : text->c_str();
}

}  // namespace gearbox::loader
