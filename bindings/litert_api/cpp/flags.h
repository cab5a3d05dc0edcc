// LiteRT's parser for flags of the form --name=value, which its examples and tools use.

#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <locale>
#include <sstream>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "runtime/error_reporter.h"

namespace tflite {
inline namespace gearbox_abi {

// For a value of bool, int32_t, int64_t, float or std::string.
class Flag {
 public:
  // A positional flag is given by its place among the first arguments, without its name.
  enum FlagType { kPositional, kRequired, kOptional };

  // `value` has the default, and must outlive the flag.
  template <typename T>
  static Flag CreateFlag(const char* name, T* value, const char* usage, FlagType type = kOptional) {
    return Flag(name, [value](const T& given) { *value = given; }, *value, usage, type);
  }

  // `hook` is given the value, and if it takes two arguments also its position in argv.
  template <typename Hook, typename T>
  Flag(const char* name, Hook hook, const T& default_value, const std::string& usage, FlagType type)
      : name_(name), usage_(usage), type_(type) {
    std::ostringstream text;
    text << std::boolalpha << default_value;
    default_text_ = text.str();
    using Value = std::conditional_t<std::is_arithmetic_v<T>, T, std::string>;
    is_bool_ = std::is_same_v<Value, bool>;
    set_ = [hook = std::move(hook)](const std::string& given, [[maybe_unused]] int position) {
      Value value = {};
      if (!Read(given, value)) return false;
      if constexpr (std::is_invocable_v<Hook, Value, int>) {
        hook(value, position);
      } else {
        hook(value);
      }
      return true;
    };
  }

  std::string GetFlagName() const { return name_; }
  FlagType GetFlagType() const { return type_; }

 private:
  friend class Flags;

  static bool Read(const std::string& text, std::string& value) {
    value = text;
    return true;
  }
  static bool Read(const std::string& text, bool& value) {
    value = text == "true" || text == "1";
    return value || text == "false" || text == "0";
  }
  template <typename Number>
  static bool Read(const std::string& text, Number& value) {
    std::istringstream stream(text);
    stream.imbue(std::locale::classic());
    return stream >> value && stream.eof();
  }

  std::string name_;
  std::string usage_;
  FlagType type_;
  std::string default_text_;
  bool is_bool_;
  std::function<bool(const std::string& text, int position)> set_;
};

class Flags {
 public:
  // Sets the flags that `argv` gives, and takes those arguments out of it. The last value of a flag
  // wins. Logs each value that is faulty or missing, and is then false. It is also false if the
  // first argument that is left is --help.
  static bool Parse(int* argc, const char** argv, const std::vector<Flag>& flags) {
    std::vector<bool> is_taken(*argc);
    int next_positional = 1;
    bool is_good = true;
    for (const Flag& flag : flags) {
      bool is_given = false;
      const auto take = [&](int position, const std::string& text) {
        is_given = true;
        is_taken[position] = true;
        if (!flag.set_(text, position)) is_good = Complain(flag, "cannot be '" + text + "'");
      };
      if (flag.type_ != Flag::kPositional) {
        const std::string bare = "--" + flag.name_;
        for (int i = 1; i < *argc; ++i) {
          const std::string argument = argv[i];
          if (argument == bare && flag.is_bool_) take(i, "true");
          if (argument.rfind(bare + "=", 0) == 0) take(i, argument.substr(bare.size() + 1));
        }
      } else if (const int position = next_positional++; position < *argc) {
        take(position, argv[position]);
      }
      if (!is_given && flag.type_ != Flag::kOptional) is_good = Complain(flag, "is missing");
    }
    int kept = 0;
    for (int i = 0; i < *argc; ++i) {
      if (!is_taken[i]) argv[kept++] = argv[i];
    }
    if (kept < *argc) argv[kept] = nullptr;
    *argc = kept;
    return is_good && (kept < 2 || std::string(argv[1]) != "--help");
  }

  static std::string Usage(const std::string& program, const std::vector<Flag>& flags) {
    std::string first_line = "Usage: " + program, rest;
    for (const Flag& flag : flags) {
      const bool is_positional = flag.type_ == Flag::kPositional;
      if (is_positional) first_line.append(" ").append(flag.name_);
      rest.append(is_positional ? "\t" : "\t--").append(flag.name_);
      if (flag.type_ == Flag::kOptional) rest.append("=").append(flag.default_text_);
      if (flag.type_ == Flag::kRequired) rest.append("=VALUE (required)");
      rest.append(": ").append(flag.usage_).append("\n");
    }
    return first_line + "\n" + rest;
  }

 private:
  static bool Complain(const Flag& flag, const std::string& fault) {
    DefaultErrorReporter()->Report("the flag %s %s", flag.name_.c_str(), fault.c_str());
    return false;
  }
};

}  // namespace gearbox_abi
}  // namespace tflite
