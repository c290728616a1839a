#include "formats/model_file.h"

#include <algorithm>

#include "formats/file_kind.h"
#include "formats/files.h"
#include "formats/onnx_file.h"
#include "formats/schema.h"
#include "formats/wootz_file.h"

namespace wootz::formats {
namespace {

std::string suffix_of(const std::string& path) {
  std::string suffix = std::filesystem::path(path).extension().string();
  for (char& letter : suffix) {
    if ('A' <= letter && letter <= 'Z') letter += 'a' - 'A';
  }
  return suffix;
}

}  // namespace

nn::Snapshot read_model(const std::string& path) {
  InputFile file(path);
  const std::string start = file.read(std::min<int64_t>(file.size(), kMagic.size()));
  // The suffix only chooses who explains a file that is of neither kind.
  const bool is_onnx = start != kMagic && (starts_with_version(start) || suffix_of(path) == ".onnx");
  return is_onnx ? read_onnx(path) : read_wootz(path);
}

void write_model(const nn::Snapshot& snapshot, const std::string& path) {
  const std::string suffix = suffix_of(path);
  if (suffix == ".mlpackage" || suffix == ".mlmodel") {
    fail(ErrorCode::kUnsupported, "Core ML files are written in Python: save a .wootz file, and run `wootz ",
         "convert FILE -o ", path, "`");
  }
  if (suffix != ".onnx") return write_wootz(snapshot, path);
  require(!snapshot.training, "an ONNX file cannot hold the optimizer; save without it, or as .wootz");
  write_onnx(snapshot, path);
}

}  // namespace wootz::formats
