#pragma once

#include <array>
#include <bit>
#include <string>

#include "base/error.h"
#include "formats/message.h"

// The layout of a .wootz file, as docs/file-format.md gives it: a header, a description, and the data of its
// tensors. No number here may change.
namespace wootz::formats {

inline constexpr std::string_view kMagic = "\x89WOOTZ\r\n";
inline constexpr uint32_t kVersion = 1;

struct Header {
  std::array<char, 8> magic;
  uint32_t version;
  uint32_t description_checksum;
  uint64_t description_bytes;
  uint64_t data_bytes;
  uint32_t data_checksum;
  uint32_t header_checksum;  // Of what comes before it.
};

static_assert(sizeof(Header) == 40 && std::endian::native == std::endian::little);

inline constexpr int64_t kMaxDescriptionBytes = 64 << 20;
inline constexpr int64_t kMaxNodes = 1 << 20;  // In all graphs together.
inline constexpr int64_t kMaxItems = 1 << 20;  // Of each other kind: tensors, weights, ports, keys.
inline constexpr int kMaxNesting = 16;
inline constexpr int64_t kMaxTensorRank = 32;

// The numbers of each message's fields.
namespace field {
namespace model {
enum { kTensors = 1, kWeights, kForward, kTraining, kSeed, kMetadata, kCustomOps, kHalves, kLast = kHalves };
}
namespace halves {
enum { kFloat32Layers = 1, kLast = kFloat32Layers };
}
namespace tensor {
enum { kType = 1, kShape, kLast = kShape };
}
namespace weight {
enum { kName = 1, kValue, kTrainable, kFrozen, kLast = kFrozen };
}
namespace entry {
enum { kKey = 1, kText, kLast = kText };
}
namespace port {
enum { kName = 1, kType, kShape, kLast = kShape };
}
namespace function {
enum { kGraph = 1, kInputs, kOutputs, kWeights, kLast = kWeights };
}
namespace training {
enum { kLoss = 1, kOptimizer, kSteps, kSlots, kLast = kSlots };
}
namespace slots {
enum { kTensors = 1, kLast = kTensors };
}
namespace optimizer {
enum {
  kMethod = 1,
  kLearningRate,
  kMomentum,
  kRho,
  kEpsilon,
  kWeightDecay,
  kNesterov,
  kClipValue,
  kClipNorm,
  kSchedule,
  kWarmupSteps,
  kDecaySteps,
  kDecayFactor,
  kLast = kDecayFactor
};
}
namespace graph {
enum { kNodes = 1, kOutputs, kLast = kOutputs };
}
namespace node {
enum { kOp = 1, kOperands, kAttributes, kResults, kSource, kLast = kSource };
}
namespace attribute {
enum { kName = 1, kInteger, kIntegers, kText, kGraph, kLast = kGraph };
}
}  // namespace field

// For what is well-formed, but not in this version's vocabulary.
[[noreturn]] inline void reject_unknown(const std::string& what) { fail(ErrorCode::kBadFile, what); }

// A field that this version would pass over might change the model's answers.
inline Message message_of(std::string_view bytes, int last_field, const char* what) {
  const Message message(bytes);
  if (const int highest = message.highest_field(); highest > last_field)
    reject_unknown(text("field ", highest, " of ", what));
  return message;
}

}  // namespace wootz::formats
