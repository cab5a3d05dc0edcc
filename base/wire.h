// Numbers and text as bytes, for messages between processes of one release on one device. It is no
// stored format.

#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "absl/types/span.h"

namespace gearbox::wire {

class Writer {
 public:
  Writer() = default;
  // Writes to `buffer` for as long as everything fits there.
  explicit Writer(absl::Span<char> buffer) : buffer_(buffer) {}

  void Number(int64_t value);
  void Count(size_t count) { Number(static_cast<int64_t>(count)); }
  void Flag(bool value) { Number(value ? 1 : 0); }
  void Text(std::string_view text);
  void Ints(absl::Span<const int> values);
  void Texts(const std::vector<std::string>& texts);
  void Options(const std::map<std::string, std::string>& options);

  size_t size() const { return size_; }
  bool is_in_buffer() const { return size_ <= buffer_.size(); }
  // Empty if it is in the buffer.
  std::string Take() { return std::move(bytes_); }

 private:
  void Append(std::string_view bytes);

  absl::Span<char> buffer_;
  std::string bytes_;
  size_t size_ = 0;
};

// After a fault it gives zeros and empty text.
class Reader {
 public:
  explicit Reader(std::string_view bytes) : rest_(bytes) {}

  void Fail() {
    failed_ = true;
    rest_ = {};
  }
  bool has_more() const { return !rest_.empty(); }
  bool Finished() const { return !failed_ && rest_.empty(); }

  int64_t Number();
  int Int() { return static_cast<int>(Number()); }
  bool Flag() { return Number() != 0; }
  // From 0 to `highest`.
  int64_t UpTo(int64_t highest);
  // Of things that take at least `bytes_each`.
  size_t Count(size_t bytes_each = sizeof(int64_t));
  // The view is of the reader's bytes.
  std::string_view View();
  std::string Text() { return std::string(View()); }
  std::vector<int> Ints();
  std::vector<std::string> Texts();
  std::map<std::string, std::string> Options();

 private:
  std::string_view rest_;
  bool failed_ = false;
};

}  // namespace gearbox::wire
