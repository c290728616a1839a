#include "formats/wootz_file.h"

#include <cstring>

#include "base/free_memory.h"
#include "base/half.h"
#include "formats/checksum.h"
#include "formats/file_kind.h"
#include "formats/files.h"
#include "formats/model_coding.h"
#include "formats/schema.h"

namespace wootz::formats {
namespace {

constexpr int64_t kHeaderBytes = sizeof(Header);
constexpr int64_t kDataAlignment = 64;
constexpr int64_t kChunkBytes = 256 << 10;  // So much is still in L2 when it is summed.
constexpr int64_t kHalfBytes = 2, kChunkHalves = kChunkBytes / kHalfBytes;

std::string_view bytes_of(const Header& header) {
  return {reinterpret_cast<const char*>(&header), sizeof header};
}

uint32_t checksum_of(const Header& header) {
  return checksum(bytes_of(header).substr(0, offsetof(Header, header_checksum)));
}

int64_t stored_bytes(const EncodedModel& model, size_t tensor) {
  return model.is_half[tensor] ? model.tensors[tensor].count() * kHalfBytes : model.tensors[tensor].bytes();
}

// Of a tensor of so many `bytes` that would start at `position` in the file. The many small constants lie
// close.
int64_t padding_before(int64_t bytes, int64_t position) {
  return bytes < kDataAlignment ? 0 : round_up(position, kDataAlignment) - position;
}

// Calls `visit` with the floats of a tensor, a chunk at a time, and with room for them as halves.
void for_each_chunk(const Tensor& tensor, FunctionRef<void(std::span<float>, std::span<uint16_t>)> visit) {
  std::vector<uint16_t> halves;
  for (int64_t done = 0; done < tensor.count(); done += kChunkHalves) {
    halves.resize(std::min(kChunkHalves, tensor.count() - done));
    visit(tensor.values<float>().subspan(done, halves.size()), halves);
  }
}

// The data, piece by piece.
void for_each_piece(const EncodedModel& model, FunctionRef<void(std::string_view)> visit) {
  static constexpr std::array<char, kDataAlignment> kZeros = {};
  int64_t position = kHeaderBytes + std::ssize(model.description);
  for (size_t i = 0; i < model.tensors.size(); ++i) {
    const int64_t bytes = stored_bytes(model, i);
    const int64_t padding = padding_before(bytes, position);
    visit({kZeros.data(), static_cast<size_t>(padding)});
    if (model.is_half[i]) {
      for_each_chunk(model.tensors[i], [&](std::span<float> floats, std::span<uint16_t> halves) {
        std::ranges::transform(floats, halves.begin(), to_half);
        visit({reinterpret_cast<const char*>(halves.data()), halves.size_bytes()});
      });
    } else {
      visit({model.tensors[i].data<char>(), static_cast<size_t>(bytes)});
    }
    position += padding + bytes;
  }
}

// Decoding what has been encoded makes sure that no file is written that would be refused.
EncodedModel encode_readably(const nn::Snapshot& snapshot) {
  try {
    EncodedModel model = encode_model(snapshot);
    list_tensors(model.description);
    decode_model(model);
    return model;
  } catch (const Error& error) {
    if (error.code() == ErrorCode::kOutOfMemory) throw;
    fail(ErrorCode::kUnsupported, "a .wootz file cannot hold this model: ", error.what());
  }
}

class Reader {
 public:
  explicit Reader(const std::string& path) : path_(path), file_(path) {}

  nn::Snapshot read() {
    read_header();
    EncodedModel model{file_.read(static_cast<int64_t>(header_.description_bytes))};
    if (checksum(model.description) != header_.description_checksum)
      reject("is corrupt: the description of its model does not match its checksum");
    std::vector<std::string> missing;
    interpret([&] {
      model = list_tensors(std::move(model.description));
      missing = missing_custom_ops(model.description);
    });
    require_none(missing);
    read_data(model);
    nn::Snapshot snapshot;
    interpret([&] { snapshot = decode_model(model); });
    return snapshot;
  }

 private:
  template <typename... Parts>
  [[noreturn]] void reject(const Parts&... parts) const {
    fail(ErrorCode::kBadFile, "'", path_, "' ", parts...);
  }

  // Runs `work` on the description, and blames the file for what that throws.
  void interpret(FunctionRef<void()> work) const {
    try {
      work();
    } catch (const Error& error) {
      if (error.code() == ErrorCode::kOutOfMemory) throw;
      if (error.code() != ErrorCode::kBadFile) reject("does not hold a valid model: ", error.what());
      reject("has ", error.what(), ", which is unknown here: it needs a newer version of Wootz");
    }
  }

  void read_header() {
    if (file_.size() == 0) reject("is empty");
    const std::string start = file_.read(std::min(file_.size(), kHeaderBytes));
    if (!start.starts_with(kMagic) && !kMagic.starts_with(start)) {
      const std::string_view kind = guess_file_kind(start);
      reject("is not a .wootz file", kind.empty() ? ", or its start is corrupt" : ": it looks like ", kind);
    }
    std::memcpy(&header_, start.data(), start.size());
    // Before all else, since a later version may have another header.
    if (header_.version > kVersion) {
      reject("is of format version ", header_.version, ", but this Wootz reads up to version ", kVersion,
             ": it needs a newer version of Wootz");
    }
    if (file_.size() < kHeaderBytes)
      reject("is truncated: its ", file_.size(), " bytes end within the header");
    if (checksum_of(header_) != header_.header_checksum || header_.version == 0)
      reject("is corrupt: its header does not match its checksum");
    if (header_.description_bytes > kMaxDescriptionBytes || header_.data_bytes > kMaxCount) {
      reject("does not hold a valid model: it claims ", header_.description_bytes,
             " bytes of description and ", header_.data_bytes, " of data, but the limits are ",
             kMaxDescriptionBytes, " and 2^46");
    }
    const auto size = static_cast<int64_t>(kHeaderBytes + header_.description_bytes + header_.data_bytes);
    if (file_.size() < size) reject("is truncated: it has ", file_.size(), " of its ", size, " bytes");
    if (file_.size() > size)
      reject("is corrupt: it has ", file_.size(), " bytes, but should end after ", size);
  }

  void require_none(const std::vector<std::string>& missing_ops) const {
    if (missing_ops.empty()) return;
    std::string names;
    for (const std::string& name : missing_ops) names += (names.empty() ? "" : ", ") + excerpt(name);
    fail(ErrorCode::kUnsupported, "'", path_, "' has custom ops that are not registered: ", names,
         "; register them first");
  }

  // Gives the tensors their buffers, which the file has been found to have the bytes for.
  void read_data(EncodedModel& model) {
    std::vector<Tensor>& tensors = model.tensors;
    const int64_t first = file_.size() - static_cast<int64_t>(header_.data_bytes);
    int64_t position = first;
    int64_t memory = 0;
    for (size_t i = 0; i < tensors.size() && position <= file_.size(); ++i) {
      position += padding_before(stored_bytes(model, i), position) + stored_bytes(model, i);
      memory += tensors[i].bytes();
    }
    if (position != file_.size())
      reject("does not hold a valid model: its tensors do not take its ", header_.data_bytes,
             " bytes of data");
    require_free_memory(memory);
    position = first;
    for (size_t i = 0; i < tensors.size(); ++i) {
      const int64_t bytes = stored_bytes(model, i);
      std::array<char, kDataAlignment> padding{};
      position += read_piece(padding.data(), padding_before(bytes, position));
      tensors[i] = Tensor(tensors[i].dtype(), tensors[i].shape());
      position += model.is_half[i] ? read_halves(tensors[i]) : read_piece(tensors[i].data<char>(), bytes);
    }
    if (data_checksum_ != header_.data_checksum)
      reject("is corrupt: its weights do not match their checksum");
    for (const Tensor& tensor : tensors) {
      if (tensor.dtype() == DType::kBool &&
          std::ranges::any_of(tensor.values<uint8_t>(), [](uint8_t byte) { return byte > 1; })) {
        reject("does not hold a valid model: a bool is neither 0 nor 1");
      }
    }
  }

  int64_t read_halves(const Tensor& target) {
    for_each_chunk(target, [&](std::span<float> floats, std::span<uint16_t> halves) {
      read_piece(reinterpret_cast<char*>(halves.data()), std::ssize(halves) * kHalfBytes);
      std::ranges::transform(halves, floats.begin(), from_half);
    });
    return target.count() * kHalfBytes;
  }

  int64_t read_piece(char* target, int64_t bytes) {
    for (int64_t done = 0; done < bytes; done += kChunkBytes) {
      const int64_t length = std::min(kChunkBytes, bytes - done);
      file_.read(target + done, length);
      data_checksum_ = checksum({target + done, static_cast<size_t>(length)}, data_checksum_);
    }
    return bytes;
  }

  const std::string& path_;
  InputFile file_;
  Header header_{};
  uint32_t data_checksum_ = 0;
};

}  // namespace

void write_wootz(const nn::Snapshot& snapshot, const std::string& path) {
  const EncodedModel model = encode_readably(snapshot);
  AtomicFile file(path);
  Header header{.version = kVersion,
                .description_checksum = checksum(model.description),
                .description_bytes = model.description.size()};
  std::ranges::copy(kMagic, header.magic.begin());
  for_each_piece(model, [&](std::string_view piece) {
    header.data_bytes += piece.size();
    header.data_checksum = checksum(piece, header.data_checksum);
  });
  header.header_checksum = checksum_of(header);
  file.write(bytes_of(header));
  file.write(model.description);
  for_each_piece(model, [&](std::string_view piece) { file.write(piece); });
  file.commit();
}

nn::Snapshot read_wootz(const std::string& path) { return Reader(path).read(); }

}  // namespace wootz::formats
