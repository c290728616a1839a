// The numbers in a chain's program. This is both GLSL and C++, so that the two sides cannot disagree.
#ifndef WOOTZ_CHAIN_CODES_H
#define WOOTZ_CHAIN_CODES_H

// Tiers, each with all of the one before. The first runs no chain: a product only stores its elements.
const uint kStoringTier = 0u, kArithmeticTier = 1u, kExponentialTier = 2u, kFullTier = 3u;

// DType.
const uint kFloat32 = 0u, kInt32 = 1u, kInt64 = 2u, kBool = 3u, kUint64 = 4u;

// ir::Function, and then the other codes of a step.
const uint kSqrt = 0u, kExp = 1u, kExpm1 = 2u, kLog = 3u, kLog1p = 4u, kTanh = 5u, kSigmoid = 6u,
           kSoftplus = 7u, kErf = 8u, kErfc = 9u, kSin = 10u, kCos = 11u, kAtan = 12u, kFloor = 13u,
           kCeil = 14u, kRound = 15u, kPow = 16u, kDivide = 17u, kNegate = 18u, kAbs = 19u, kSign = 20u,
           kAdd = 21u, kSubtract = 22u, kMultiply = 23u, kMaximum = 24u, kMinimum = 25u, kFloorDivide = 26u,
           kFloorModulo = 27u, kEqual = 28u, kNotEqual = 29u, kLess = 30u, kLessEqual = 31u, kNot = 32u,
           kAnd = 33u, kOr = 34u, kSelect = 35u, kBits = 36u, kCast = 37u, kLoad = 38u, kKeep = 39u,
           kStore = 40u, kReduce = 41u;

// Step::Operand, and then memory that has the same element for all.
const uint kNone = 0u, kRegister = 1u, kMemory = 2u, kHead = 3u, kLiteral = 4u, kUniform = 5u, kScalar = 6u;

// A step is a quad: its fields; a Ref or a number; where its window is in the table, or 0; and a second Ref.
// The fields are a byte each: code, operand, third, and the type with these flags.
const uint kTypeMask = 7u, kIsSwapped = 8u, kSaturates = 16u, kIsLast = 32u;

const uint kGroupBits = 8u;  // A workgroup has 256 invocations.

#endif
