#include "base/wire.h"

#include <algorithm>
#include <cstring>

namespace gearbox::wire {

void Writer::Append(std::string_view bytes) {
  if (size_ + bytes.size() <= buffer_.size()) {
    std::copy(bytes.begin(), bytes.end(), buffer_.data() + size_);
  } else {
    if (is_in_buffer() && size_ > 0) bytes_.assign(buffer_.data(), size_);
    bytes_.append(bytes);
  }
  size_ += bytes.size();
}

void Writer::Number(int64_t value) {
  Append({reinterpret_cast<const char*>(&value), sizeof value});
}

void Writer::Text(std::string_view text) {
  Count(text.size());
  Append(text);
}

void Writer::Ints(absl::Span<const int> values) {
  Count(values.size());
  for (const int value : values) Number(value);
}

void Writer::Texts(const std::vector<std::string>& texts) {
  Count(texts.size());
  for (const std::string& text : texts) Text(text);
}

void Writer::Options(const std::map<std::string, std::string>& options) {
  Count(options.size());
  for (const auto& [key, value] : options) {
    Text(key);
    Text(value);
  }
}

int64_t Reader::Number() {
  int64_t value = 0;
  if (rest_.size() < sizeof value) {
    Fail();
    return 0;
  }
  std::memcpy(&value, rest_.data(), sizeof value);
  rest_.remove_prefix(sizeof value);
  return value;
}

int64_t Reader::UpTo(int64_t highest) {
  const int64_t value = Number();
  if (value >= 0 && value <= highest) return value;
  Fail();
  return 0;
}

size_t Reader::Count(size_t bytes_each) {
  const auto count = static_cast<uint64_t>(Number());
  if (count <= rest_.size() / bytes_each) return count;
  Fail();
  return 0;
}

std::string_view Reader::View() {
  const size_t size = Count(1);
  const std::string_view text = rest_.substr(0, size);
  rest_.remove_prefix(size);
  return text;
}

std::vector<int> Reader::Ints() {
  std::vector<int> values(Count());
  for (int& value : values) value = Int();
  return values;
}

std::vector<std::string> Reader::Texts() {
  std::vector<std::string> texts(Count());
  for (std::string& text : texts) text = Text();
  return texts;
}

std::map<std::string, std::string> Reader::Options() {
  std::map<std::string, std::string> options;
  for (size_t left = Count(); left > 0; --left) {
    const std::string key = Text();
    options[key] = Text();
  }
  return options;
}

}  // namespace gearbox::wire
