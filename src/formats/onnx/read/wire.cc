#include "formats/onnx/read/wire.h"

#include <algorithm>
#include <cstring>
#include <protozero/types.hpp>
#include <protozero/varint.hpp>

#include "base/error.h"

namespace wootz::formats::onnx::reading {
namespace {

constexpr int64_t kWindowBytes = 16 << 10;

}  // namespace

std::string_view Source::view(Span span) {
  if (span.offset < window_offset_ || span.end() > window_offset_ + std::ssize(window_)) {
    file_.seek(span.offset);
    window_ = file_.read(std::min(kWindowBytes, file_.size() - span.offset));
    window_offset_ = span.offset;
  }
  return std::string_view(window_).substr(span.offset - window_offset_, span.length);
}

void Source::read(Span span, void* target) {
  if (span.length <= kWindowBytes) {
    view(span).copy(static_cast<char*>(target), span.length);
    return;
  }
  file_.seek(span.offset);
  file_.read(target, span.length);
}

bool Fields::next() {
  using protozero::pbf_wire_type;
  if (at_ == end_) return false;
  const int64_t start = at_;
  const uint64_t key = take(Coding::kVarint);
  const auto type = static_cast<pbf_wire_type>(key & 7);
  is_span_ = type == pbf_wire_type::length_delimited;
  coding_ = type == pbf_wire_type::fixed32   ? Coding::kFixed32
            : type == pbf_wire_type::fixed64 ? Coding::kFixed64
                                             : Coding::kVarint;
  require(key >> 3 > 0 && key <= UINT32_MAX &&
              (is_span_ || type == pbf_wire_type::varint || coding_ != Coding::kVarint),
          "it is corrupt: no field starts as byte ", start, " does");
  number_ = static_cast<int>(key >> 3);
  content_ = take(coding_);
  if (is_span_) {
    require_room(content_);
    at_ += static_cast<int64_t>(content_);
  }
  return true;
}

int64_t Fields::integer() const {
  require_type(!is_span_ && coding_ == Coding::kVarint);
  return static_cast<int64_t>(content_);
}

Span Fields::span() const {
  require_type(is_span_);
  return {at_ - static_cast<int64_t>(content_), static_cast<int64_t>(content_)};
}

std::string Fields::string() const {
  constexpr int64_t kLongest = 64 << 20;
  require(span().length <= kLongest, "a text has ", span().length, " bytes, but the limit is ", kLongest);
  std::string content(span().length, '\0');
  source_.read(span(), content.data());
  return content;
}

void Fields::for_each_number(Coding coding, FunctionRef<void(uint64_t)> visit) const {
  if (is_span_) {
    for (Fields packed = message(); packed.at_ < packed.end_;) visit(packed.take(coding));
    return;
  }
  require_type(coding_ == coding);
  visit(content_);
}

uint64_t Fields::take(Coding coding) {
  uint64_t bits = 0;
  if (const auto bytes = static_cast<int64_t>(coding); bytes > 0) {
    require_room(bytes);
    source_.read({at_, bytes}, &bits);
    at_ += bytes;
    return bits;
  }
  const std::string_view rest =
      source_.view({at_, std::min<int64_t>(protozero::max_varint_length, end_ - at_)});
  const char* place = rest.data();
  try {
    bits = protozero::decode_varint(&place, place + rest.size());
  } catch (const protozero::exception&) {
    require_room(protozero::max_varint_length);
    fail(ErrorCode::kInvalidArgument, "it is corrupt: the number at byte ", at_, " has no end");
  }
  at_ += place - rest.data();
  return bits;
}

void Fields::require_room(uint64_t bytes) const {
  if (bytes <= static_cast<uint64_t>(end_ - at_)) return;
  require(end_ != source_.whole().end(), "it is truncated: it ends after ", end_,
          " bytes, within a field of ", bytes, " that starts at byte ", at_);
  fail(ErrorCode::kInvalidArgument, "it is corrupt: the field at byte ", at_, " runs past its message");
}

void Fields::require_type(bool is_right) const {
  require(is_right, "it is corrupt: field ", number_, ", before byte ", at_, ", has the wrong type");
}

}  // namespace wootz::formats::onnx::reading
