#include "base/wire.h"

#include <algorithm>
#include <cstring>

namespace gearbox::wire {

void Coder::Require(bool is_sound) {
  if (is_sound) return;
  has_failed_ = true;
  unread_ = {};
}

void Coder::Append(std::string_view bytes) {
  if (size_ + bytes.size() <= buffer_.size()) {
    std::copy(bytes.begin(), bytes.end(), buffer_.data() + size_);
  } else {
    if (size_ > 0 && size_ <= buffer_.size()) written_.assign(buffer_.data(), size_);
    written_.append(bytes);
  }
  size_ += bytes.size();
}

int64_t Coder::Number(int64_t value) {
  if (!is_reading_) {
    Append({reinterpret_cast<const char*>(&value), sizeof value});
    return value;
  }
  Require(unread_.size() >= sizeof value);
  if (has_failed_) return 0;
  std::memcpy(&value, unread_.data(), sizeof value);
  unread_.remove_prefix(sizeof value);
  return value;
}

size_t Coder::Count(size_t count, size_t bytes_each) {
  const auto number = static_cast<uint64_t>(Number(static_cast<int64_t>(count)));
  if (!is_reading_) return count;
  Require(number <= unread_.size() / bytes_each);
  return has_failed_ ? 0 : number;
}

std::string_view Coder::Bytes(std::string_view bytes) {
  const size_t size = Count(bytes.size(), 1);
  if (!is_reading_) {
    Append(bytes);
    return bytes;
  }
  bytes = unread_.substr(0, size);
  unread_.remove_prefix(size);
  return bytes;
}

void Coder::Field(std::string_view& text) {
  const std::string_view bytes = Bytes(text);
  if (is_reading_) text = bytes;
}

void Coder::Field(std::string& text) {
  const std::string_view bytes = Bytes(text);
  if (is_reading_) text = bytes;
}

void Coder::Field(std::vector<char>& bytes) {
  const std::string_view view = Bytes({bytes.data(), bytes.size()});
  if (is_reading_) bytes.assign(view.begin(), view.end());
}

}  // namespace gearbox::wire
