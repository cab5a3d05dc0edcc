// The build's edits of generated files. They are a program, and not shell commands, so that Bazel
// and CMake run the same steps on every kind of build machine.

#include <zlib.h>

#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "base/spirv_packing.h"
#include "tools/codegen/reflection.h"

namespace {

constexpr char kUsage[] = R"(usage: codegen COMMAND
  bytes VARIABLE FILE HEADER  Writes a header that defines FILE's bytes as gearbox::VARIABLE
  opencl HEADER FILE          Writes FILE and what it includes compressed, as kOpenClSource
  spirv VARIABLE FILE HEADER GLSLANG
                              As bytes does, with FILE compiled and compressed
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

// With the files that it includes. Comments and indentation would only make the library larger.
std::string OpenClLines(const std::string& path) {
  constexpr std::string_view kInclude = "#include \"";
  const std::string folder = path.substr(0, path.find_last_of("/\\") + 1);
  std::string text;
  std::istringstream lines(Read(path));
  for (std::string line; std::getline(lines, line);) {
    line = line.substr(0, line.find("//"));
    line.erase(0, line.find_first_not_of(' '));
    if (line.rfind(kInclude, 0) == 0) {
      text += OpenClLines(folder + line.substr(kInclude.size(), line.rfind('"') - kInclude.size()));
    } else if (!line.empty()) {
      text += line + "\n";
    }
  }
  return text;
}

// Without the names of anything but functions, which have a parenthesis unless they are main.
std::vector<uint32_t> WithoutLocalNames(const std::string& spirv) {
  constexpr uint32_t kOpName = 5;
  std::vector<uint32_t> words(spirv.size() / 4);
  std::memcpy(words.data(), spirv.data(), words.size() * 4);
  std::vector<uint32_t> kept(words.data(), words.data() + gearbox::kSpirvHeaderWords);
  for (size_t at = kept.size(); at < words.size(); at += words[at] >> 16) {
    if ((words[at] & 0xFFFF) == kOpName) {
      const std::string_view name = &spirv[(at + 2) * 4];
      if (name != "main" && name.find('(') == std::string_view::npos) continue;
    }
    kept.insert(kept.end(), &words[at], &words[at] + (words[at] >> 16));
  }
  return kept;
}

// Empty if the build has no compiler.
std::string PackedSpirv(const std::string& source, const std::string& compiler,
                        const std::string& temporary) {
  if (std::ifstream(compiler, std::ios::binary).peek() == EOF) return "";
  const std::string command = '"' + compiler + "\" --target-env vulkan1.1 --keep-uncalled -o \"" +
                              temporary + "\" \"" + source + '"';
  // Windows' shell takes the first and last quotes off a line that begins with one.
  // NOLINTNEXTLINE(bugprone-command-processor): the build names the compiler.
  if (std::system(("cd . && " + command).c_str()) != 0) Fail("compile", source);
  const std::string spirv = Read(temporary, std::ios::binary);
  std::remove(temporary.c_str());
  return gearbox::SpirvPacking::Pack(WithoutLocalNames(spirv));
}

// Its size in four bytes, and then zlib's stream.
std::string Compressed(const std::string& plain) {
  uLongf size = compressBound(plain.size());
  std::string bytes(4 + size, '\0');
  for (int byte = 0; byte < 4; ++byte) bytes[byte] = static_cast<char>(plain.size() >> (8 * byte));
  if (compress2(reinterpret_cast<Bytef*>(&bytes[4]), &size,
                reinterpret_cast<const Bytef*>(plain.data()), plain.size(),
                Z_BEST_COMPRESSION) != Z_OK) {
    Fail("compress", "the kernels");
  }
  return bytes.substr(0, 4 + size);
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
  } else if (command == "opencl" && words.size() == 2) {
    Write(words[0], BytesHeader("kOpenClSource", Compressed(OpenClLines(words[1]))));
  } else if (command == "spirv" && words.size() == 4) {
    Write(words[2],
          BytesHeader(words[0], Compressed(PackedSpirv(words[1], words[3], words[2] + ".spv"))));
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
