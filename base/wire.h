// Values as bytes, for messages between processes of one release on one device. It is no stored
// format.
//
// A type lists its fields once, for writing and reading alike, in a function of this namespace:
//
//   static void Code(Coder& coder, Point& point) { coder(point.x, point.y); }

#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "absl/types/span.h"

namespace gearbox::wire {

// Writing changes no field. Reading reuses the memory that a list already has, makes views of the
// reader's bytes, and after a fault gives zeros and empty lists.
class Coder {
 public:
  template <typename... Fields>
  void operator()(Fields&... fields) {
    (Field(fields), ...);
  }
  // Its values are those from 0 to `highest`.
  template <typename T>
  void Enum(T& field, T highest) {
    const int64_t value = Number(static_cast<int64_t>(field));
    Require(value >= 0 && value <= static_cast<int64_t>(highest));
    if (is_reading_) field = static_cast<T>(has_failed_ ? 0 : value);
  }

  bool is_reading() const { return is_reading_; }
  // Of what has been read.
  void Require(bool is_sound);

 protected:
  // Each gives what it has written or read. A count is of things that take at least `bytes_each`.
  int64_t Number(int64_t value);
  size_t Count(size_t count, size_t bytes_each = sizeof(int64_t));
  std::string_view Bytes(std::string_view bytes);
  void Append(std::string_view bytes);

  bool is_reading_ = false;
  bool has_failed_ = false;
  std::string_view unread_;
  absl::Span<char> buffer_;
  std::string written_;  // Unless it all fits the buffer.
  size_t size_ = 0;

 private:
  void Field(std::string_view& text);
  void Field(std::string& text);
  void Field(std::vector<char>& bytes);

  template <typename T>
  void Field(T& field) {
    if constexpr (std::is_integral_v<T>) {
      const int64_t value = Number(static_cast<int64_t>(field));
      if (is_reading_) field = static_cast<T>(value);
    } else {
      Code(*this, field);
    }
  }
  template <typename First, typename Second>
  void Field(std::pair<First, Second>& pair) {
    (*this)(const_cast<std::remove_const_t<First>&>(pair.first), pair.second);
  }
  template <typename T>
  void Field(std::optional<T>& field) {
    if (Number(field ? 1 : 0) != 0) return Field(field ? *field : field.emplace());
    if (is_reading_) field.reset();
  }
  template <typename T>
  void Field(std::vector<T>& list) {
    const size_t count = Count(list.size());
    if (is_reading_) list.resize(count);
    for (T& element : list) Field(element);
  }
  template <typename T>
  void Field(std::set<T>& set) {
    Sorted<T>(set);
  }
  template <typename Key, typename Value, typename Order>
  void Field(std::map<Key, Value, Order>& map) {
    Sorted<std::pair<Key, Value>>(map);
  }

  template <typename Element, typename Container>
  void Sorted(Container& container) {
    size_t left = Count(container.size());
    if (!is_reading_) {
      for (auto& each : container) Field(const_cast<typename Container::value_type&>(each));
      return;
    }
    for (container.clear(); left > 0; --left) {
      Element element = {};
      Field(element);
      container.insert(std::move(element));
    }
  }
};

class Writer : public Coder {
 public:
  Writer() = default;
  // Writes to `buffer` for as long as everything fits there.
  explicit Writer(absl::Span<char> buffer) { buffer_ = buffer; }

  template <typename... Fields>
  void Write(const Fields&... fields) {
    (*this)(const_cast<Fields&>(fields)...);
  }

  size_t size() const { return size_; }
  bool is_in_buffer() const { return size_ <= buffer_.size(); }
  // Empty if it is in the buffer.
  std::string Take() { return std::move(written_); }
};

class Reader : public Coder {
 public:
  explicit Reader(std::string_view bytes) {
    is_reading_ = true;
    unread_ = bytes;
  }

  bool has_failed() const { return has_failed_; }
  // Whether it has read all the bytes, and found no fault.
  bool Finished() const { return !has_failed_ && unread_.empty(); }
};

template <typename... Fields>
std::string Encode(const Fields&... fields) {
  Writer out;
  out.Write(fields...);
  return out.Take();
}

// False if the bytes are malformed.
template <typename... Fields>
bool Decode(std::string_view bytes, Fields&... fields) {
  Reader in(bytes);
  in(fields...);
  return in.Finished();
}

}  // namespace gearbox::wire
