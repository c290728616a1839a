// Reads MNIST's original files: gzipped, in the idx format.
#pragma once

#include <zlib.h>

#include <cstdint>
#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

namespace mnist {

constexpr int64_t kSide = 28, kPixels = kSide * kSide, kClasses = 10;

struct Digits {
  std::vector<uint8_t> pixels, labels;

  int64_t count() const { return static_cast<int64_t>(labels.size()); }

  // Writes an image as floats from 0 to 1.
  void copy_image(int64_t index, float* image) const {
    for (int64_t i = 0; i < kPixels; ++i) image[i] = static_cast<float>(pixels[index * kPixels + i]) / 255;
  }
};

// The bytes after a header that has a word for the type, and one for each axis.
inline std::vector<uint8_t> read_idx(const std::string& path, int axes) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  std::vector<uint8_t> bytes, block(4 + 4 * axes);
  const auto read = [&] { return gzread(file.get(), block.data(), static_cast<unsigned>(block.size())); };
  if (!file || read() != 4 + 4 * axes || block[2] != 8 || block[3] != axes) {
    throw std::runtime_error("cannot read " + path + " as an idx file of bytes");
  }
  block.resize(1 << 16);
  for (int count = read(); count > 0; count = read())
    bytes.insert(bytes.end(), block.begin(), block.begin() + count);
  return bytes;
}

// `part` is "train" or "t10k".
inline Digits read(const std::string& folder, const std::string& part) {
  const std::string stem = folder + "/" + part;
  Digits digits{read_idx(stem + "-images-idx3-ubyte.gz", 3), read_idx(stem + "-labels-idx1-ubyte.gz", 1)};
  if (digits.labels.empty() || digits.pixels.size() != digits.labels.size() * kPixels) {
    throw std::runtime_error(stem + " must have a 28 by 28 image for each label");
  }
  return digits;
}

}  // namespace mnist
