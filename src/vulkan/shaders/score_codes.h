// The numbers in the program of an attention node. This is both GLSL and C++, so that the two cannot
// disagree.
//
// A program has a running value, with an element for each score. Bools are 0 and 1, and a value that has an
// element for each row is spread over the row. A step is a quad: its code, operand and kIsSwapped, a byte
// each; then the operand's `first` and `second`, and a `depth`.
#ifndef WOOTZ_SCORE_CODES_H
#define WOOTZ_SCORE_CODES_H

// Codes. Up to kLessEqual they combine the running value with the operand.
const uint kAdd = 0u, kSubtract = 1u, kMultiply = 2u, kDivide = 3u, kMaximum = 4u, kMinimum = 5u, kEqual = 6u,
           kNotEqual = 7u, kLess = 8u, kLessEqual = 9u;
const uint kExp = 10u, kTanh = 11u;
const uint kLoad = 12u;
const uint kKeep = 13u;    // Into the register `first`.
const uint kTest = 14u;    // The operand becomes the condition.
const uint kSelect = 15u;  // The operand, where the condition is false.

// The running value by the stack `first`, into the stack `second`. Both have `depth` columns.
const uint kSumColumns = 16u, kSumRows = 17u;

// Operands.
const uint kNone = 0u;
const uint kRegister = 1u;
const uint kLiteral = 2u;
const uint kScalar = 3u, kScalarBool = 4u;   // The tensor `first`.
const uint kFloats = 5u, kBools = 6u;        // The stack `first`.
const uint kUniform = 7u;                    // From the key and the counter in those tensors.
const uint kProduct = 8u;                    // Of the stack `first` and the transposed `second`.
const uint kRowSum = 9u, kRowMaximum = 10u;  // Of the running value.

const uint kIsSwapped = 1u << 16;  // The operand comes first.

// What the push constants have room for.
const uint kMostTensors = 20u;

#endif
