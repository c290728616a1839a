#pragma once

#include <cstdint>
#include <cstdio>
#include <filesystem>
#include <memory>
#include <string>
#include <string_view>

// Reading and writing files of any format. Failures are kIo, with the path and the system's reason.
namespace wootz::formats {

struct StreamCloser {
  void operator()(std::FILE* stream) const { std::fclose(stream); }
};

using Stream = std::unique_ptr<std::FILE, StreamCloser>;

// A regular file. It is not mapped, since a mapped file that someone cuts short ends the process.
class InputFile {
 public:
  explicit InputFile(std::string path);

  int64_t size() const { return size_; }

  // The next so many bytes, which `size` must have promised.
  void read(void* target, int64_t bytes);
  std::string read(int64_t bytes);

  // Has the next read start there.
  void seek(int64_t offset);

 private:
  std::string path_;
  Stream stream_;
  int64_t size_ = 0;
};

// A file that takes the place of another all at once, or not at all. Until `commit` it is a draft beside that
// one, and its end removes it. It follows symbolic links, and keeps the permissions of what it replaces.
class AtomicFile {
 public:
  explicit AtomicFile(std::string path);
  ~AtomicFile();
  AtomicFile(const AtomicFile&) = delete;
  AtomicFile& operator=(const AtomicFile&) = delete;

  void write(std::string_view bytes);

  // Returns once the disk has it.
  void commit();

 private:
  void require_success(bool has_succeeded) const;

  std::string path_;
  std::filesystem::path target_, draft_;
  Stream stream_;
};

}  // namespace wootz::formats
