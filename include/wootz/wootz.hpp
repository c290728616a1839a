// Wootz in C++17: wootz.h with handles that free themselves, operators and exceptions. Its rules, enumerators
// and comments hold here too. A copy of a Tensor, Graph, Value or Model is another handle on the same thing.
//
// All is in an inline namespace, so that no name here is linked with one inside the library.
#pragma once

#include "cpp/custom.hpp"
#include "cpp/direct.hpp"
#include "cpp/error.hpp"
#include "cpp/graph.hpp"
#include "cpp/layers.hpp"
#include "cpp/model.hpp"
#include "cpp/ops.hpp"
#include "cpp/tensor.hpp"
