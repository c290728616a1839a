#include "vulkan/spirv.h"

#include <cstring>
#include <map>
#include <set>

#include "base/error.h"
#include "vulkan/plan.h"

namespace wootz::vulkan {
namespace {

// Numbers from the SPIR-V specification.
constexpr uint32_t kMagic = 0x07230203, kLatestVersion = 0x010500, kHeaderWords = 5;
constexpr uint32_t kComputeModel = 5, kLocalSizeMode = 17, kLocalSizeIdMode = 38, kWorkgroupSizeBuiltIn = 25;

enum class Code : uint16_t {
  kExtension = 10,
  kEntryPoint = 15,
  kExecutionMode = 16,
  kCapability = 17,
  kTypeBool = 20,
  kTypeInt = 21,
  kTypeFloat = 22,
  kTypeVector = 23,
  kTypeMatrix = 24,
  kTypeArray = 28,
  kTypeStruct = 30,
  kTypePointer = 32,
  kConstant = 43,
  kConstantComposite = 44,
  kSpecConstant = 50,
  kSpecConstantComposite = 51,
  kFunctionEnd = 56,
  kVariable = 59,
  kDecorate = 71,
  kMemberDecorate = 72,
  kExecutionModeId = 331,
};

enum class Decoration : uint8_t {
  kBufferBlock = 3,
  kBuiltIn = 11,
  kNonWritable = 24,
  kBinding = 33,
  kSet = 34
};
enum class Storage : uint8_t { kOpaque = 0, kUniform = 2, kWorkgroup = 4, kPushConstant = 9, kBuffer = 12 };

// Matrix, Shader, Int64 and GroupNonUniform: what every device that Wootz uses has, and has turned on.
bool is_offered(uint32_t capability) {
  return capability == 0 || capability == 1 || capability == 11 || capability == 61;
}

struct Instruction {
  uint32_t operator[](size_t index) const {
    require(index < operands.size(), "an instruction is cut short");
    return operands[index];
  }

  std::span<const uint32_t> from(size_t first) const {
    return operands.subspan(std::min(first, operands.size()));
  }

  std::string text_at(size_t first) const {
    const auto* letters = reinterpret_cast<const char*>(from(first).data());
    return {letters, strnlen(letters, from(first).size_bytes())};
  }

  Code code;
  std::span<const uint32_t> operands;
};

// Reads a module's declarations, in their order, in which each comes after all that it refers to.
class Reader {
 public:
  Reader(size_t inputs, size_t outputs) : inputs_(inputs), tensors_(inputs + outputs) {}

  void read(const Instruction& next) {
    switch (next.code) {
      case Code::kCapability:
        return need(is_offered(next[0]), "the capability ", next[0],
                    ", but may use only Shader, Matrix, Int64 and GroupNonUniform");
      case Code::kExtension:
        return need(next.text_at(0) == "SPV_KHR_storage_buffer_storage_class", "the extension ",
                    next.text_at(0), ", which Wootz does not turn on");
      case Code::kEntryPoint:
        if (next[0] == kComputeModel && next.text_at(2) == "main") main_ = next[1];
        return;
      case Code::kExecutionMode:
      case Code::kExecutionModeId:
        need(next[1] != kLocalSizeIdMode, "LocalSizeId, which Vulkan 1.2 lacks");
        if (next[0] == main_ && next[1] == kLocalSizeMode) local_size_ = {next[2], next[3], next[4]};
        return;
      case Code::kDecorate: decorations_[{next[0], next[1]}] = next.operands.size() > 2 ? next[2] : 0; return;
      case Code::kMemberDecorate:
        if (next[2] == static_cast<uint32_t>(Decoration::kNonWritable)) read_only_[next[0]].insert(next[1]);
        return;
      case Code::kConstant:
      case Code::kSpecConstant: numbers_[next[1]] = next[2]; return;
      case Code::kConstantComposite:
      case Code::kSpecConstantComposite:
        if (decoration(next[1], Decoration::kBuiltIn) == kWorkgroupSizeBuiltIn)
          local_size_ = {numbers_[next[2]], numbers_[next[3]], numbers_[next[4]]};
        return;
      case Code::kVariable: return read_variable(next[1], pointees_[next[0]], next[2]);
      default: return read_type(next);
    }
  }

  ir::CustomShader finish() const {
    require(main_.has_value(), "it has no compute entry point called \"main\"");
    require(local_size_.rank() == 3 && local_size_[0] > 0 && local_size_[1] == 1 && local_size_[2] == 1,
            "its local size is ", local_size_, ", but must be along x alone");
    require(has_push_constants_, "it has no push constants, but must count its invocations from `first`");
    for (size_t binding = inputs_; binding < tensors_; ++binding)
      require(written_.contains(binding), "output ", binding - inputs_,
              " needs a writable buffer at binding ", binding);
    return {.invocations = local_size_[0],
            .shared_bytes = static_cast<int64_t>(std::min(shared_bytes_, 1e18))};
  }

 private:
  template <typename... Parts>
  static void need(bool condition, const Parts&... what) {
    if (!condition) fail(ErrorCode::kUnsupported, "it uses ", what...);
  }

  std::optional<uint32_t> decoration(uint32_t id, Decoration kind) const {
    const auto found = decorations_.find({id, static_cast<uint32_t>(kind)});
    return found != decorations_.end() ? std::optional(found->second) : std::nullopt;
  }

  void read_type(const Instruction& next) {
    switch (next.code) {
      case Code::kTypeBool: bytes_[next[0]] = sizeof(uint32_t); return;
      case Code::kTypeInt:
      case Code::kTypeFloat: bytes_[next[0]] = next[1] / 8.0; return;
      case Code::kTypeVector:
      case Code::kTypeMatrix: bytes_[next[0]] = bytes_[next[1]] * next[2]; return;
      case Code::kTypeArray: bytes_[next[0]] = bytes_[next[1]] * numbers_[next[2]]; return;
      case Code::kTypePointer: pointees_[next[0]] = next[2]; return;
      case Code::kTypeStruct:
        members_[next[0]] = next.from(1).size();
        for (const uint32_t member : next.from(1)) bytes_[next[0]] += bytes_[member];
        return;
      default: return;
    }
  }

  void read_variable(uint32_t id, uint32_t type, uint32_t storage) {
    const auto is_in = [&](Storage kind) { return storage == static_cast<uint32_t>(kind); };
    if (is_in(Storage::kWorkgroup)) shared_bytes_ += bytes_[type];
    if (is_in(Storage::kPushConstant)) {
      require(bytes_[type] <= 2 * sizeof(uint32_t), "its push constants have ", bytes_[type],
              " bytes, but there are only the words `first` and `count`");
      has_push_constants_ = true;
    }
    if (!is_in(Storage::kOpaque) && !is_in(Storage::kUniform) && !is_in(Storage::kBuffer)) return;

    const uint32_t binding = decoration(id, Decoration::kBinding).value_or(0);
    const uint32_t set = decoration(id, Decoration::kSet).value_or(0);
    require(set == 0 && binding <= tensors_, "it uses binding ", binding, " of set ", set,
            ", but the op has the bindings 0 to ", tensors_, " of set 0");
    require(
        members_.contains(type) && (is_in(Storage::kBuffer) || decoration(type, Decoration::kBufferBlock)),
        "binding ", binding, " must be one storage buffer");
    if (decoration(id, Decoration::kNonWritable) || read_only_[type].size() == members_[type]) return;
    require(inputs_ <= binding && binding < tensors_, "binding ", binding,
            " is no output, and must be readonly");
    written_.insert(binding);
  }

  const size_t inputs_, tensors_;
  std::optional<uint32_t> main_;
  Dims local_size_;
  bool has_push_constants_ = false;
  double shared_bytes_ = 0;
  std::set<size_t> written_;  // Bindings.

  // By id. Bytes leave out padding, and are doubles so that no product overflows.
  std::map<std::pair<uint32_t, uint32_t>, uint32_t> decorations_;
  std::map<uint32_t, uint32_t> numbers_, pointees_;
  std::map<uint32_t, double> bytes_;
  std::map<uint32_t, size_t> members_;
  std::map<uint32_t, std::set<uint32_t>> read_only_;  // Members.
};

}  // namespace

ir::CustomShader read_custom_shader(std::vector<uint32_t> words, size_t inputs, size_t outputs) {
  require(inputs + outputs <= kWindows, "an op with a shader may have ", kWindows,
          " inputs and outputs together, not ", inputs + outputs);
  require(words.size() > kHeaderWords && words[0] == kMagic,
          "it does not start as SPIR-V does; compile the shader, as with glslangValidator -V");
  if (words[1] > kLatestVersion) {
    fail(ErrorCode::kUnsupported, "its version is ", words[1] >> 16, '.', words[1] >> 8 & 0xff,
         ", but may be 1.5 at most; compile it for Vulkan 1.2");
  }
  Reader reader(inputs, outputs);
  bool is_at_end = false;
  for (auto rest = std::span<const uint32_t>(words).subspan(kHeaderWords); !rest.empty();) {
    const size_t length = rest[0] >> 16;
    require(0 < length && length <= rest.size(), "it is damaged or cut short at word ",
            words.size() - rest.size());
    const auto code = static_cast<Code>(rest[0] & 0xffff);
    is_at_end = code == Code::kFunctionEnd;
    reader.read({code, rest.subspan(1, length - 1)});
    rest = rest.subspan(length);
  }
  require(is_at_end, "it is cut short: its last function does not end");
  ir::CustomShader shader = reader.finish();
  shader.words = std::move(words);
  return shader;
}

}  // namespace wootz::vulkan
