// Declares subcommands and their flags. Only command.cc sees CLI11, which is slow to compile.

#pragma once

#include <functional>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace gearbox::tools {

// An argument whose `name` starts with "--" is a flag; any other is positional, and required
// unless it says otherwise.
struct Argument {
  // Where the value goes, which also gives the kind: a switch, a number, text, or repeatable text.
  // It keeps its value if the flag is absent, and must live as long as the command.
  // An optional switch also takes "=false", and optional text may be empty.
  using Target =
      std::variant<bool*, int*, std::optional<int>*, std::string*, std::vector<std::string>*,
                   std::optional<bool>*, std::optional<std::string>*>;

  Argument(std::string name, std::string value_name, Target target, std::string help)
      : name(std::move(name)),
        value_name(std::move(value_name)),
        target(target),
        help(std::move(help)) {}

  // Admits only these words.
  Argument& OneOf(std::vector<std::string> words) {
    choices = std::move(words);
    return *this;
  }
  // Admits only whole numbers from `low` to `high`.
  Argument& Between(int low, int high) {
    range = {low, high};
    return *this;
  }
  Argument& Optional() {
    optional = true;
    return *this;
  }
  // Names a file to write or, with a pattern of one star such as "*.npy", a folder to write such
  // files in. The command is refused if another of its arguments names one of them.
  Argument& Output(std::string pattern = "") {
    is_output = true;
    output_pattern = std::move(pattern);
    return *this;
  }

  std::string name;
  std::string value_name;  // For the help, such as "FILE".
  Target target;
  std::string help;
  std::vector<std::string> choices;
  std::optional<std::pair<int, int>> range;
  bool optional = false;
  bool is_output = false;
  bool is_hidden = false;  // From the help. Such a flag may be repeated, and the last counts.
  std::string output_pattern;
  // A heading in the help. Flags under one may be repeated, and the last counts.
  std::string group;
};

// A command has either subcommands or an action. References to what it adds stay valid.
struct Command {
  Command(std::string name, std::string summary)
      : name(std::move(name)), summary(std::move(summary)) {}

  Command& AddSubcommand(std::string subcommand_name, std::string subcommand_summary) {
    return subcommands.emplace_back(std::move(subcommand_name), std::move(subcommand_summary));
  }
  Argument& Add(std::string argument_name, std::string value_name, Argument::Target target,
                std::string help) {
    return arguments.emplace_back(std::move(argument_name), std::move(value_name), target,
                                  std::move(help));
  }
  // One that has been added.
  Argument& Find(absl::string_view argument_name);

  std::string name;
  std::string summary;
  std::string footer;  // Ends the help; the place for examples.
  std::list<Argument> arguments;
  std::list<Command> subcommands;
  // Usually owns the arguments' targets, through a captured shared_ptr.
  std::function<absl::Status()> action;
};

// An error that an action returns when the command line itself is wrong.
absl::Status UsageError(absl::string_view message);

// Splits each of a flag's words at its first '='. A word without a name is a usage error.
absl::StatusOr<std::map<std::string, std::string>> ParsePairs(
    absl::string_view flag, const std::vector<std::string>& words);

// Parses the command line and runs the chosen action, printing any error to standard error. Returns
// the exit status: 0 for success, 1 for failure and 2 for wrong usage. Running out of memory, on
// any thread, is a failure.
int RunCommandLine(const Command& root, int argc, const char* const* argv);

}  // namespace gearbox::tools
