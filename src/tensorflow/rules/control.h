#pragma once

#include "tensorflow/rules/rule.h"

namespace wootz::tensorflow::rules {

// Raised loops and branches, and the ops on lists. In their signatures, "list" is a list.
Rules control_rules();

// Ops that mean something else if their type "T" is a list.
Rules list_arithmetic_rules();

}  // namespace wootz::tensorflow::rules
