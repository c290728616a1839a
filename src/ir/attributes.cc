#include "ir/attributes.h"

#include <algorithm>

#include "base/error.h"

namespace wootz::ir {

void Attributes::missing(std::string_view name) {
  fail(ErrorCode::kInvalidArgument, "the attribute '", name, "' is missing or of the wrong type");
}

const std::vector<Attributes::Entry>& Attributes::entries() const {
  // Never destroyed: other threads may still compile during exit.
  static const auto* const none = new std::vector<Entry>;
  return entries_ ? *entries_ : *none;
}

void Attributes::set(Entry entry) {
  std::vector<Entry> changed = entries();
  if (const auto found = std::ranges::find(changed, entry.name, &Entry::name); found != changed.end()) {
    *found = std::move(entry);
  } else {
    changed.push_back(std::move(entry));
  }
  entries_ = std::make_shared<const std::vector<Entry>>(std::move(changed));
}

}  // namespace wootz::ir
