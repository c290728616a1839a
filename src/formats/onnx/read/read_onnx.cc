#include "base/error.h"
#include "formats/file_kind.h"
#include "formats/onnx/read/translation.h"
#include "formats/onnx_file.h"

namespace wootz::formats {

using namespace onnx::reading;

namespace {

void require_onnx(Source& source, const std::string& path) {
  constexpr int64_t kTellingBytes = 64;
  const std::string_view start = source.view({0, std::min(source.whole().length, kTellingBytes)});
  if (start.empty()) fail(ErrorCode::kBadFile, "'", path, "' is empty");
  if (starts_with_version(start)) return;
  const std::string_view kind = guess_file_kind(start);
  fail(ErrorCode::kBadFile, "'", path, "' is not an ONNX file",
       kind.empty() ? ", or its start is corrupt" : ": it looks like ", kind);
}

}  // namespace

nn::Snapshot read_onnx(const std::string& path) {
  Source source(path);
  require_onnx(source, path);
  try {
    const Description description = describe(source);
    const Storage storage(source, path);
    Draft draft;
    nn::Snapshot snapshot = assemble(draft, translate(description, storage, draft), storage);
    snapshot.metadata = description.metadata;
    snapshot.check();
    return snapshot;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kUnsupported)
      fail(ErrorCode::kUnsupported, "'", path, "' needs what Wootz lacks: ", error.what());
    if (error.code() == ErrorCode::kInvalidArgument)
      fail(ErrorCode::kBadFile, "'", path, "' is not a valid ONNX model: ", error.what());
    throw error.within(text("'", path, "'"));
  }
}

}  // namespace wootz::formats
