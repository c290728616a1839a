#include "formats/file_kind.h"

#include <algorithm>
#include <utility>

namespace wootz::formats {

using namespace std::string_view_literals;

std::string_view guess_file_kind(std::string_view start) {
  static constexpr std::pair<std::string_view, std::string_view> kSignatures[] = {
      {"PK\3\4", "a zip archive, such as Keras's .keras or PyTorch's .pt"},
      {"\x89HDF\r\n", "an HDF5 file, such as Keras's .h5"},
      {"version https://git-lfs", "a Git LFS pointer; `git lfs pull` fetches the file itself"},
      {"\x89WOOTZ", "one whose line ends were changed; copy it again, as binary"},
      {"\x1f\x8b", "a gzip archive"},
      {"\x93NUMPY", "a numpy array"},
      {"GGUF", "a GGUF file"},
      {"\x89PNG", "a PNG image"},
      {"\xff\xd8\xff", "a JPEG image"},
      {"\0\0\0\0\0\0\0\0"sv, "zeros, as an unfinished copy leaves them"},
  };
  for (const auto& [signature, kind] : kSignatures) {
    if (start.starts_with(signature)) return kind;
  }
  const auto is_text = [](unsigned char c) { return c >= ' ' || c == '\t' || c == '\n' || c == '\r'; };
  if (std::ranges::all_of(start, is_text))
    return start.starts_with('<') ? "a web page, or other markup" : "text";
  if (start.size() < 10) return {};
  if (start.substr(4, 4) == "TFL3") return "a TensorFlow Lite model";
  if (start.substr(8, 2) == "{\"") return "a safetensors file";
  if (start[0] == '\x80' && start[1] <= 5) return "a Python pickle";
  if (starts_with_version(start)) return "an ONNX or Core ML model";
  return {};
}

bool starts_with_version(std::string_view start) {
  return start.size() >= 2 && start[0] == '\x08' && 0 < start[1] && start[1] < 32;
}

}  // namespace wootz::formats
