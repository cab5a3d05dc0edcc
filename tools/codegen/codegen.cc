// The build's edits of generated files. They are a program, and not shell commands, so that Bazel
// and CMake run the same steps on every kind of build machine.

#include <cctype>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "tools/codegen/reflection.h"

namespace {

constexpr char kUsage[] = R"(usage: codegen COMMAND
  bytes VARIABLE FILE HEADER  Writes a header that defines FILE's bytes as gearbox::VARIABLE
  opencl HEADER FILE...       Writes each FILE as a string, as work_group.cl gives kWorkGroupSource
  schema FILE [ROOT_TYPE ID]  Finishes a schema that flatc made from a .proto file
  split FILE TABLES ENUMS     Writes the two parts of a binary schema
  namespace HEADER...         Adds Gearbox's inline namespace to headers that flatc wrote
)";

[[noreturn]] void Fail(const char* verb, const std::string& path) {
  std::fprintf(stderr, "error: cannot %s %s\n", verb, path.c_str());
  std::exit(1);
}

std::string Read(const std::string& path, std::ios::openmode mode = {}) {
  const std::ifstream file(path, mode);
  if (!file) Fail("read", path);
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return bytes.str();
}

void Write(const std::string& path, const std::string& text) {
  std::ofstream file(path, std::ios::binary);
  if (!(file << text).flush()) Fail("write", path);
}

void Replace(std::string& text, std::string_view from, std::string_view to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
}

std::string BytesHeader(const std::string& variable, const std::string& bytes) {
  std::string text = "#pragma once\nnamespace gearbox {\n";
  text += "alignas(8) inline constexpr unsigned char " + variable + "[] = {";
  for (size_t i = 0; i < bytes.size(); ++i) {
    text += (i % 16 == 0 ? "\n" : "") + std::to_string(static_cast<unsigned char>(bytes[i])) + ",";
  }
  return text + "\n};\n}\n";
}

// "kernels/work_group.cl" gives "WorkGroup".
std::string CamelCaseStem(const std::string& path) {
  std::string name;
  bool starts_word = true;
  for (size_t i = path.find_last_of("/\\") + 1; i < path.size() && path[i] != '.'; ++i) {
    if (path[i] != '_') name += starts_word ? static_cast<char>(std::toupper(path[i])) : path[i];
    starts_word = path[i] == '_';
  }
  return name;
}

// Comments and indentation would only make the library larger.
std::string OpenClConstant(const std::string& path) {
  std::string text = "inline constexpr char k" + CamelCaseStem(path) + "Source[] = R\"cl(\n";
  std::istringstream lines(Read(path));
  for (std::string line; std::getline(lines, line);) {
    line = line.substr(0, line.find("//"));
    line.erase(0, line.find_first_not_of(' '));
    if (!line.empty()) text += line + "\n";
  }
  return text + ")cl\";\n";
}

// The .proto files have packages of their own, so that their classes do not clash with these.
std::string WithFlatBufferNames(std::string schema) {
  Replace(schema, "tflite.proto", "tflite");
  Replace(schema, "gearbox.proto", "gearbox.schema");
  Replace(schema, "\ninclude \"", "\ninclude \"schema/");
  return schema;
}

// flatc has no option for the inline namespace that sets Gearbox's tflite:: apart from LiteRT's.
std::string WithInlineNamespace(std::string header) {
  Replace(header, "\nnamespace tflite {\n",
          "\nnamespace tflite { inline namespace gearbox_abi {\n");
  Replace(header, "\n}  // namespace tflite\n", "\n}}  // namespace tflite\n");
  return header;
}

}  // namespace

int main(int argc, char** argv) {
  const std::string_view command = argc > 1 ? argv[1] : "";
  const std::vector<std::string> words(argv + (argc > 1 ? 2 : argc), argv + argc);
  if (command == "bytes" && words.size() == 3) {
    Write(words[2], BytesHeader(words[0], Read(words[1], std::ios::binary)));
  } else if (command == "opencl" && !words.empty()) {
    std::string text = "#pragma once\nnamespace gearbox::gpu {\n";
    for (size_t i = 1; i < words.size(); ++i) text += OpenClConstant(words[i]);
    Write(words[0], text + "}\n");
  } else if (command == "schema" && (words.size() == 1 || words.size() == 3)) {
    std::string schema = WithFlatBufferNames(Read(words[0]));
    if (words.size() == 3) {
      schema += "root_type " + words[1] + ";\nfile_identifier \"" + words[2] + "\";\n";
    }
    Write(words[0], schema);
  } else if (command == "split" && words.size() == 3) {
    const std::string schema = Read(words[0], std::ios::binary);
    Write(words[1], gearbox::codegen::TablesOf(schema));
    Write(words[2], gearbox::codegen::EnumsOf(schema));
  } else if (command == "namespace") {
    for (const std::string& path : words) Write(path, WithInlineNamespace(Read(path)));
  } else {
    std::fputs(kUsage, stderr);
    return 2;
  }
  return 0;
}
