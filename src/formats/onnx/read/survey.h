#pragma once

#include <map>
#include <string>

#include "formats/onnx/read/description.h"

// What a model needs that the engine lacks, gathered so that one error can tell all of it.
namespace wootz::formats::onnx::reading {

class Lacks {
 public:
  bool any() const { return !places_.empty(); }

  // Only the first place of each is kept.
  void add(const std::string& what, const std::string& place) { places_.emplace(what, place); }

  // Throws kUnsupported, with the list.
  void require_none() const;

 private:
  std::map<std::string, std::string> places_;
};

// The opsets, ops and attributes that no rule knows, also where a refusal will keep the translation from
// going.
Lacks survey(const Description& description);

// The model's own function that a node calls. Null if there is none, or if a rule knows the op.
const LocalFunction* find_function(const Description& description, const Node& node);

// An op's name as a message may have it, without quotes.
std::string plain_name(const std::string& op);

}  // namespace wootz::formats::onnx::reading
