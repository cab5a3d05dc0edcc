// A step needs an epilogue of its own, but no compiler ships in the app. So the build compiles
// every kernel and every elementwise function into one module, and this file does what is left,
// which is a linker's work.
//
// It writes two functions that consist only of calls: `main`, which hands the step's arguments to
// its kernel, and `finish`, the epilogue. It points the calls of placeholders, such as
// `load_input`, at the functions that the step names. It then keeps what `main` can reach, and
// declares the capabilities which that needs, so that a device without float16, say, never sees the
// type. Numbers stay specialisation constants, and the driver inlines the rest.

#include "delegates/gpu/vulkan/linker.h"

#include <algorithm>
#include <cstring>
#include <set>
#include <string_view>
#include <utility>

#include "base/spirv_packing.h"
#include "base/status_macros.h"
#include "delegates/gpu/device/embedded.h"

namespace gearbox::gpu::vulkan {
namespace {

constexpr uint32_t kBoundWord = 3;

// SPIR-V's own numbers.
enum Op : uint16_t {
  kName = 5,
  kExtension = 10,
  kExtInstImport = 11,
  kExtInst = 12,
  kMemoryModel = 14,
  kEntryPoint = 15,
  kExecutionMode = 16,
  kCapability = 17,
  kTypeVoid = 19,
  kTypeInt = 21,
  kTypeFloat = 22,
  kTypeVector = 23,
  kTypeImage = 25,
  kTypePointer = 32,
  kTypeFunction = 33,
  kConstant = 43,
  kSpecConstant = 50,
  kSpecConstantOp = 52,
  kFunction = 54,
  kFunctionParameter = 55,
  kFunctionEnd = 56,
  kFunctionCall = 57,
  kVariable = 59,
  kLoad = 61,
  kStore = 62,
  kDecorate = 71,
  kMemberDecorate = 72,
  kVectorShuffle = 79,
  kCompositeExtract = 81,
  kCompositeInsert = 82,
  kLoopMerge = 246,
  kSelectionMerge = 247,
  kLabel = 248,
  kReturn = 253,
  kGroupNonUniformShuffle = 345,
  kSDot = 4450,
  kTypeCooperativeMatrix = 4456,
  kCooperativeMatrixLoad = 4457,
  kCooperativeMatrixStore = 4458,
  kCooperativeMatrixMulAdd = 4459,
};
enum Capability : uint16_t {
  kShader = 1,
  kFloat16 = 9,
  kStorageBufferArrayDynamicIndexing = 30,
  kSampledBuffer = 46,
  kSubgroups = 61,
  kSubgroupShuffle = 65,
  kSignedZeroInfNanPreserve = 4466,
  kVulkanMemoryModel = 5345,
  kDotProductInput4x8BitPacked = 6018,
  kDotProduct = 6019,
  kCooperativeMatrix = 6022,
};
constexpr uint32_t kInputStorage = 1;
constexpr uint32_t kComputeModel = 5;
constexpr uint32_t kBuiltInDecoration = 11;
constexpr uint32_t kWorkgroupSizeBuiltIn = 25;
constexpr uint32_t kLocalSizeMode = 17;
constexpr uint32_t kSignedZeroInfNanPreserveMode = 4461;

// Operands that are numbers and not ids, by the positions of their first and last words.
constexpr uint8_t kRest = 255;
constexpr struct {
  Op op;
  uint8_t first;
  uint8_t last;
} kLiterals[] = {{kExtInst, 4, 4},
                 {kTypeInt, 2, kRest},
                 {kTypeFloat, 2, kRest},
                 {kTypeVector, 3, 3},
                 {kTypeImage, 3, kRest},
                 {kTypePointer, 2, 2},
                 {kConstant, 3, kRest},
                 {kSpecConstant, 3, kRest},
                 {kSpecConstantOp, 3, 3},
                 {kFunction, 3, 3},
                 {kVariable, 3, 3},
                 {kLoad, 4, 4},
                 {kStore, 3, 3},
                 {kVectorShuffle, 5, kRest},
                 {kCompositeExtract, 4, kRest},
                 {kCompositeInsert, 5, kRest},
                 {kLoopMerge, 3, kRest},
                 {kSelectionMerge, 2, 2},
                 {kSDot, 5, 5},
                 {kCooperativeMatrixLoad, 6, 6},
                 {kCooperativeMatrixStore, 5, 5},
                 {kCooperativeMatrixMulAdd, 6, 6}};

// What an instruction needs declared, beside kShader. Of floats, only those of 16 bits do.
constexpr struct {
  Op op;
  Capability capability;
  const char* extension;
} kNeeds[] = {{kTypeFloat, kFloat16, nullptr},
              {kTypeImage, kSampledBuffer, nullptr},
              {kSDot, kDotProduct, "SPV_KHR_integer_dot_product"},
              {kSDot, kDotProductInput4x8BitPacked, nullptr},
              {kGroupNonUniformShuffle, kSubgroups, nullptr},
              {kGroupNonUniformShuffle, kSubgroupShuffle, nullptr},
              {kTypeCooperativeMatrix, kSubgroups, nullptr},
              {kTypeCooperativeMatrix, kVulkanMemoryModel, "SPV_KHR_vulkan_memory_model"},
              {kTypeCooperativeMatrix, kCooperativeMatrix, "SPV_KHR_cooperative_matrix"}};

Op OpOf(uint32_t first_word) { return static_cast<Op>(first_word & 0xFFFF); }
uint32_t LengthOf(uint32_t first_word) { return first_word >> 16; }

void Emit(Words& words, Op op, const Words& operands) {
  words.push_back(static_cast<uint32_t>(operands.size() + 1) << 16 | op);
  words.insert(words.end(), operands.begin(), operands.end());
}

Words WithText(Words words, std::string_view text) {
  const size_t start = words.size();
  words.resize(start + text.size() / 4 + 1);
  std::memcpy(&words[start], text.data(), text.size());
  return words;
}

}  // namespace

// The linking of one step.
class Linker::Job {
 public:
  Job(const Linker& linker, const Step& step)
      : linker_(linker), step_(step), bound_(linker.words_[kBoundWord]) {}

  absl::StatusOr<Words> Run(const Variant& variant, bool keeps_special_values) {
    for (const auto& [placeholder, function] : ReplacementsOf(step_, variant)) {
      replacements_[Find(placeholder)] = Find(function);
    }
    const uint32_t main = Find("main");
    int_type_ = ResultType(Find("argument_int"));
    WriteEpilogue();
    WriteMain(main, Find(EntryOf(step_, variant)));
    GEARBOX_RETURN_IF_ERROR(status_);
    if (keeps_special_values) {
      capabilities_.insert(kSignedZeroInfNanPreserve);
      extensions_.insert("SPV_KHR_float_controls");
    }
    is_live_.resize(bound_);
    for (const uint32_t root : {main, linker_.group_size_, int_type_}) Keep(root);
    return Assemble(main, keeps_special_values);
  }

 private:
  uint32_t Find(std::string_view name) {
    const auto found = linker_.functions_.find(name);
    if (found != linker_.functions_.end()) return found->second;
    status_.Update(absl::InternalError(absl::StrCat("the kernels have no ", std::string(name))));
    return linker_.functions_.begin()->second;
  }

  absl::Span<const uint32_t> Original(uint32_t id) const {
    if (id >= linker_.definitions_.size()) return {};
    const Range range = linker_.definitions_[id];
    return absl::MakeSpan(linker_.words_).subspan(range.begin, range.end - range.begin);
  }

  uint32_t ResultType(uint32_t function) const { return Original(function)[1]; }

  uint32_t Integer(int value) {
    const auto [entry, is_new] = integers_.try_emplace(value, bound_);
    if (is_new) Emit(constants_, kConstant, {int_type_, bound_++, static_cast<uint32_t>(value)});
    return entry->second;
  }

  uint32_t Call(Words& body, uint32_t function, const Words& operands) {
    Words words = {ResultType(function), bound_++, function};
    words.insert(words.end(), operands.begin(), operands.end());
    Emit(body, kFunctionCall, words);
    return words[1];
  }

  // A buffer is its position among those of its type, and a number is read from the uniforms.
  uint32_t ReadArgument(Words& body, int position) {
    const auto begin = step_.arguments.begin();
    const Argument::Type type = begin[position].type;
    if (begin[position].buffer >= 0) {
      const auto is_alike = [type](const Argument& other) { return other.type == type; };
      return Integer(static_cast<int>(std::count_if(begin, begin + position, is_alike)));
    }
    const char* reader = type == Argument::kInt     ? "argument_int"
                         : type == Argument::kFloat ? "argument_float"
                                                    : "argument_int4";
    return Call(body, Find(reader), {Integer(position)});
  }

  // Starts a new body for a function of the module, and gives the ids of its parameters.
  Words Begin(uint32_t function, Words& body) {
    const absl::Span<const uint32_t> original = Original(function);
    Words parameters;
    size_t at = LengthOf(original[0]);
    for (; OpOf(original[at]) == kFunctionParameter; at += LengthOf(original[at])) {
      parameters.push_back(original[at + 2]);
    }
    body.assign(original.begin(), original.begin() + at);
    Emit(body, kLabel, {bound_++});
    return parameters;
  }

  static void End(Words& body) {
    Emit(body, kReturn, {});
    Emit(body, kFunctionEnd, {});
  }

  void WriteEpilogue() {
    Words& body = bodies_[Find("finish")];
    const Words parameters = Begin(Find("finish"), body);
    Words results;
    for (const gpu::Call& call : step_.epilogue) {
      Words operands;
      for (const auto [kind, index] : call.operands) {
        operands.push_back(kind == Operand::kParameter  ? parameters[index]
                           : kind == Operand::kArgument ? ReadArgument(body, index)
                           : kind == Operand::kResult   ? results[index]
                                                        : Integer(index));
      }
      results.push_back(Call(body, Find(call.function), operands));
    }
    End(body);
  }

  void WriteMain(uint32_t main, uint32_t kernel) {
    Words& body = bodies_[main];
    Begin(main, body);
    Words operands;
    for (size_t position = 0; position < step_.own_arguments; ++position) {
      operands.push_back(ReadArgument(body, static_cast<int>(position)));
    }
    Call(body, kernel, operands);
    End(body);
  }

  // Marks `id` and all that its definition refers to. That nests only as deeply as calls and types.
  void Keep(uint32_t id) {
    if (id >= bound_ || is_live_[id]) return;
    is_live_[id] = true;
    if (Original(id).empty()) return;
    Words& words = bodies_.try_emplace(id, Original(id).begin(), Original(id).end()).first->second;
    for (size_t at = 0; at < words.size(); at += LengthOf(words[at])) KeepOperands(&words[at]);
  }

  void KeepOperands(uint32_t* instruction) {
    const Op op = OpOf(instruction[0]);
    if (op == kFunctionCall && replacements_.count(instruction[3]) != 0) {
      instruction[3] = replacements_[instruction[3]];
    }
    if (op == kVariable && instruction[3] == kInputStorage) inputs_.push_back(instruction[2]);
    for (const auto& need : kNeeds) {
      if (need.op != op || (op == kTypeFloat && instruction[2] != 16)) continue;
      capabilities_.insert(need.capability);
      if (need.extension != nullptr) extensions_.insert(need.extension);
    }
    const auto* literals = std::find_if(std::begin(kLiterals), std::end(kLiterals),
                                        [op](const auto& row) { return row.op == op; });
    for (uint32_t word = 1; word < LengthOf(instruction[0]); ++word) {
      if (literals == std::end(kLiterals) || word < literals->first || word > literals->last) {
        Keep(instruction[word]);
      }
    }
  }

  Words Assemble(uint32_t main, bool keeps_special_values) {
    const Words& module = linker_.words_;
    Words words(module.begin(), module.begin() + kSpirvHeaderWords);
    const auto copy = [&](Range range) {
      words.insert(words.end(), module.begin() + range.begin, module.begin() + range.end);
    };
    words[kBoundWord] = bound_;
    for (const uint32_t capability : capabilities_) Emit(words, kCapability, {capability});
    for (const std::string_view name : extensions_) Emit(words, kExtension, WithText({}, name));
    copy(linker_.preamble_);
    Words entry = WithText({kComputeModel, main}, "main");
    entry.insert(entry.end(), inputs_.begin(), inputs_.end());
    Emit(words, kEntryPoint, entry);
    Emit(words, kExecutionMode, {main, kLocalSizeMode, 1, 1, 1});
    if (keeps_special_values)
      Emit(words, kExecutionMode, {main, kSignedZeroInfNanPreserveMode, 32});
    for (const uint32_t at : linker_.decorations_) {
      if (is_live_[module[at + 1]]) copy({at, at + LengthOf(module[at])});
    }
    for (const uint32_t id : linker_.definition_order_) {
      if (!is_live_[id]) continue;
      const Words& body = bodies_[id];
      if (OpOf(body[0]) == kFunction) {
        words.insert(words.end(), constants_.begin(), constants_.end());
        constants_.clear();
      }
      words.insert(words.end(), body.begin(), body.end());
    }
    return words;
  }

  const Linker& linker_;
  const Step& step_;
  absl::Status status_;
  uint32_t bound_;
  uint32_t int_type_ = 0;
  std::map<uint32_t, uint32_t> replacements_;
  std::map<int, uint32_t> integers_;
  Words constants_;
  std::map<uint32_t, Words> bodies_;  // The definitions as they will be written, by id.
  std::vector<bool> is_live_;
  Words inputs_;
  std::set<uint32_t> capabilities_ = {kShader, kStorageBufferArrayDynamicIndexing};
  std::set<std::string_view> extensions_;
};

absl::StatusOr<Linker> Linker::Unpack(absl::Span<const unsigned char> compressed) {
  GEARBOX_ASSIGN_OR_RETURN(const std::string packed, Uncompress(compressed));
  if (packed.empty()) {
    return Unavailable("this build has no kernels for Vulkan, since it had no glslangValidator");
  }
  return Linker(SpirvPacking::Unpack(packed));
}

Linker::Linker(Words words) : words_(std::move(words)), definitions_(words_[kBoundWord]) {
  uint32_t function = 0;
  for (uint32_t at = kSpirvHeaderWords, end = 0; at < words_.size(); at = end) {
    const uint32_t* instruction = &words_[at];
    const Op op = OpOf(instruction[0]);
    end = at + LengthOf(instruction[0]);
    if (function != 0) {
      definitions_[function].end = end;
      if (op == kFunctionEnd) function = 0;
    } else if (op == kExtInstImport || op == kMemoryModel) {
      preamble_ = {preamble_.begin == 0 ? at : preamble_.begin, end};
    } else if (op == kName) {
      // The compiler ends a function's name with its parameters' types, but for main.
      const std::string_view name(reinterpret_cast<const char*>(instruction + 2));
      if (name == "main" || name.find('(') != std::string_view::npos) {
        functions_.emplace(name.substr(0, name.find('(')), instruction[1]);
      }
    } else if (op == kDecorate || op == kMemberDecorate) {
      decorations_.push_back(at);
      if (op == kDecorate && instruction[2] == kBuiltInDecoration &&
          instruction[3] == kWorkgroupSizeBuiltIn) {
        group_size_ = instruction[1];
      }
    } else if (op >= kTypeVoid) {
      const uint32_t id = instruction[op <= kTypeFunction || op == kTypeCooperativeMatrix ? 1 : 2];
      definition_order_.push_back(id);
      definitions_[id] = {at, end};
      if (op == kFunction) function = id;
    }
  }
}

absl::StatusOr<Words> Linker::Link(const Step& step, const Variant& variant,
                                   bool keeps_special_values) const {
  return Job(*this, step).Run(variant, keeps_special_values);
}

}  // namespace gearbox::gpu::vulkan
