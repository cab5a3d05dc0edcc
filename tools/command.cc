#include "tools/command.h"

#include <CLI/CLI.hpp>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <exception>
#include <new>
#include <system_error>

#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/version.h"
#include "tools/overwriting.h"
#include "tools/text.h"

namespace gearbox::tools {
namespace {

constexpr int kSuccess = 0;
constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;
constexpr absl::string_view kUsageMark = "gearbox/usage";

// Each Store returns what is wrong with the text, or nothing. Values are converted here, since
// CLI11 would read "010" as octal, and every type that it converts adds to the compile time.

std::string Store(const Argument& /*argument*/, const std::string& /*text*/, bool* target) {
  *target = true;
  return "";
}

std::string Store(const Argument& argument, const std::string& text, int* target) {
  const auto [low, high] = argument.range.value_or(
      std::pair(std::numeric_limits<int>::min(), std::numeric_limits<int>::max()));
  if (absl::SimpleAtoi(text, target) && *target >= low && *target <= high) return "";
  return absl::StrCat("'", text, "' is not a whole number from ", low, " to ", high);
}

std::string Store(const Argument& argument, const std::string& text, std::optional<int>* target) {
  return Store(argument, text, &target->emplace());
}

std::string Store(const Argument& argument, const std::string& text, std::string* target) {
  const auto& choices = argument.choices;
  if (!choices.empty() && std::find(choices.begin(), choices.end(), text) == choices.end()) {
    return absl::StrCat("'", text, "' is not one of ", absl::StrJoin(choices, ", "));
  }
  *target = text;
  return text.empty() ? "the value is empty" : "";
}

std::string Store(const Argument& argument, const std::string& text,
                  std::vector<std::string>* target) {
  return Store(argument, text, &target->emplace_back());
}

std::string Store(const Argument& /*argument*/, const std::string& text,
                  std::optional<bool>* target) {
  if (absl::SimpleAtob(text, &target->emplace())) return "";
  return absl::StrCat("'", text, "' is neither true nor false");
}

std::string Store(const Argument& /*argument*/, const std::string& text,
                  std::optional<std::string>* target) {
  *target = text;
  return "";
}

void Declare(const Argument& argument, CLI::App& app) {
  const auto store = [&argument](const std::string& text) {
    const std::string problem =
        std::visit([&](auto* target) { return Store(argument, text, target); }, argument.target);
    if (!problem.empty()) throw CLI::ValidationError(argument.name, problem);
  };
  if (std::holds_alternative<bool*>(argument.target)) {
    app.add_flag_callback(argument.name, [store] { store(""); }, argument.help);
    return;
  }
  const CLI::callback_t store_all = [store](const CLI::results_t& values) {
    for (const std::string& value : values) store(value);
    return true;
  };
  CLI::Option* option = app.add_option(argument.name, store_all, argument.help);
  const bool positional = argument.name.front() != '-';
  option->required(positional && !argument.optional);
  if (!argument.group.empty() || argument.is_hidden) option->group(argument.group)->take_all();
  if (std::holds_alternative<std::optional<bool>*>(argument.target)) {
    option->expected(0);  // It has a value only after "=".
    return;
  }
  option->type_name(argument.choices.empty() ? argument.value_name
                                             : absl::StrJoin(argument.choices, "|"));
  if (std::holds_alternative<std::vector<std::string>*>(argument.target)) {
    if (positional) option->expected(1, -1)->allow_extra_args();
    option->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
  }
}

void Declare(const Command& command, CLI::App& app) {
  app.footer(command.footer);
  app.require_subcommand(0, 1);
  for (const Argument& argument : command.arguments) Declare(argument, app);
  for (const Command& subcommand : command.subcommands) {
    Declare(subcommand, *app.add_subcommand(subcommand.name, subcommand.summary));
  }
}

// The innermost command that the command line reached, and the words that lead to it.
std::pair<const Command*, std::string> Chosen(const Command& command, const CLI::App& app) {
  for (const Command& subcommand : command.subcommands) {
    const CLI::App& parser = *app.get_subcommand(subcommand.name);
    if (!parser.parsed()) continue;
    const auto [chosen, words] = Chosen(subcommand, parser);
    return {chosen, absl::StrCat(command.name, " ", words)};
  }
  return {&command, command.name};
}

// In reverse, as CLI11 wants them. It would read "--flag=" as taking the next word for its value.
std::vector<std::string> WordsToParse(int argc, const char* const* argv) {
  std::vector<std::string> words;
  for (int index = argc - 1; index > 0; --index) {
    std::string word = argv[index];
    if (word.rfind("--", 0) == 0 && word.find('=') == word.size() - 1) {
      words.emplace_back();
      word.pop_back();
    }
    words.push_back(std::move(word));
  }
  return words;
}

// Says what the system refused, if that is why the program is being terminated.
const char* Shortage() {
  // Some compilers' code for noexcept terminates without a current exception.
  const int last_error = errno;
  constexpr const char* kNoMemory = "error: out of memory\n";
  if (!std::current_exception()) return last_error == ENOMEM ? kNoMemory : nullptr;
  try {
    throw;
  } catch (const std::bad_alloc&) {
    return kNoMemory;
  } catch (const std::system_error& error) {
    const bool no_thread = error.code() == std::errc::resource_unavailable_try_again;
    return no_thread ? "error: out of memory or threads\n" : nullptr;
  } catch (...) {
    return nullptr;
  }
}

// Nothing catches bad_alloc: no catch would reach other threads, and unwinding aborts in libraries
// that allocate or check their state in destructors. A new-handler would also end the program where
// a library asks for memory that it can do without.
void FailCleanlyOnShortage() {
  static const std::terminate_handler kUsual = std::set_terminate([] {
    if (const char* message = Shortage()) {
      std::fputs(message, stderr);
      std::_Exit(kFailure);
    }
    kUsual();
  });
}

absl::Status Run(const Command& command) {
  if (!command.action) {
    const auto name = [](std::string* out, const Command& each) { out->append(each.name); };
    return UsageError("name a command: " + absl::StrJoin(command.subcommands, ", ", name));
  }
  absl::Status status = CheckOutputs(command);
  if (status.ok()) status = command.action();
  if (status.ok() && !FlushOutput()) {
    return absl::DataLossError("cannot write to standard output");
  }
  return status;
}

}  // namespace

Argument& Command::Find(absl::string_view argument_name) {
  return *std::find_if(arguments.begin(), arguments.end(),
                       [&](const Argument& each) { return each.name == argument_name; });
}

absl::Status UsageError(absl::string_view message) {
  absl::Status status = absl::InvalidArgumentError(message);
  status.SetPayload(kUsageMark, absl::Cord());
  return status;
}

absl::StatusOr<std::map<std::string, std::string>> ParsePairs(
    absl::string_view flag, const std::vector<std::string>& words) {
  std::map<std::string, std::string> pairs;
  for (const std::string& word : words) {
    const size_t split = word.find('=');
    if (split == 0 || split == std::string::npos) {
      return UsageError(absl::StrCat(flag, ": '", word, "' is not NAME=VALUE"));
    }
    pairs[word.substr(0, split)] = word.substr(split + 1);
  }
  return pairs;
}

int RunCommandLine(const Command& root, int argc, const char* const* argv) {
  FailCleanlyOnShortage();
  CLI::App app(root.summary, root.name);
  app.allow_windows_style_options(false);  // A path may begin with a slash there too.
  app.set_version_flag("--version", absl::StrCat(root.name, " ", kVersion));
  Declare(root, app);
  absl::Status status;
  try {
    app.parse(WordsToParse(argc, argv));
  } catch (const CLI::Success& help) {
    return app.exit(help);
  } catch (const CLI::ParseError& error) {
    status = UsageError(error.what());
  }
  const auto [command, words] = Chosen(root, app);
  if (status.ok()) status = Run(*command);
  if (status.ok()) return kSuccess;
  PrintMessage("error", status.message());
  if (!status.GetPayload(kUsageMark).has_value()) return kFailure;
  std::fprintf(stderr, "Run '%s --help' for usage.\n", words.c_str());
  return kWrongUsage;
}

}  // namespace gearbox::tools
