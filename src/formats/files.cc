#include "formats/files.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <system_error>

#include "base/error.h"

namespace wootz::formats {
namespace {

namespace fs = std::filesystem;

[[noreturn]] void reject(const char* verb, const std::string& path, int code, const char* reason = nullptr) {
  throw Error(ErrorCode::kIo,
              text("cannot ", verb, " '", path,
                   "': ", reason != nullptr ? reason : std::generic_category().message(code)),
              code);
}

void require_regular(const char* verb, const std::string& path, const struct stat& status) {
  if (S_ISDIR(status.st_mode)) reject(verb, path, EISDIR, "it is a directory, not a file");
  if (!S_ISREG(status.st_mode)) reject(verb, path, EINVAL, "it is a device, a pipe or a socket, not a file");
}

// Null, with errno set, if either step fails.
Stream open_stream(const char* path, int flags, mode_t permissions = 0) {
  const int descriptor = open(path, flags | O_CLOEXEC, permissions);
  if (descriptor < 0) return nullptr;
  Stream stream(fdopen(descriptor, (flags & O_ACCMODE) == O_RDONLY ? "rb" : "wb"));
  if (!stream) close(descriptor);
  return stream;
}

// Unlike fs::canonical, it also follows a link to a file that is not there yet.
fs::path follow_links(const std::string& path) {
  constexpr int kMostLinks = 40;
  fs::path place = path;
  for (int links = 0; links <= kMostLinks; ++links) {
    std::error_code is_no_link;
    const fs::path next = fs::read_symlink(place, is_no_link);
    if (is_no_link) return place;
    place = place.parent_path() / next;
  }
  reject("write", path, ELOOP);
}

// Some file systems cannot, and say so.
bool synchronize(int descriptor) {
#if defined(F_FULLFSYNC)
  if (fcntl(descriptor, F_FULLFSYNC) == 0)
    return true;  // A Mac's fsync leaves the data in the drive's cache.
#endif
  return fsync(descriptor) == 0 || errno == EINVAL || errno == ENOTSUP;
}

}  // namespace

InputFile::InputFile(std::string path)
    : path_(std::move(path)),
      stream_(open_stream(path_.c_str(), O_RDONLY | O_NONBLOCK)) {  // Or a pipe would wait for a writer.
  struct stat status {};
  if (!stream_ || fstat(fileno(stream_.get()), &status) != 0) reject("read", path_, errno);
  require_regular("read", path_, status);
  size_ = status.st_size;
}

void InputFile::read(void* target, int64_t bytes) {
  if (std::fread(target, 1, bytes, stream_.get()) == static_cast<size_t>(bytes)) return;
  if (std::ferror(stream_.get()) != 0) reject("read", path_, errno);
  reject("read", path_, EIO, "it became shorter while it was being read");
}

std::string InputFile::read(int64_t bytes) {
  std::string content(bytes, '\0');
  read(content.data(), bytes);
  return content;
}

void InputFile::seek(int64_t offset) {
  if (fseeko(stream_.get(), offset, SEEK_SET) != 0) reject("read", path_, errno);
}

AtomicFile::AtomicFile(std::string path) : path_(std::move(path)), target_(follow_links(path_)) {
  static std::atomic<int64_t> drafts = 0;
  struct stat old {};
  const bool replaces = stat(target_.c_str(), &old) == 0;
  require_success(replaces || (errno == ENOENT && target_.has_filename()));
  if (replaces) require_regular("write", path_, old);
  // Renaming would get past a file's being read-only.
  require_success(!replaces || access(target_.c_str(), W_OK) == 0);
  do {
    draft_ = target_.parent_path() / text(".wootz-", getpid(), '-', ++drafts, ".partial");
    stream_ = open_stream(draft_.c_str(), O_WRONLY | O_CREAT | O_EXCL, replaces ? 0600 : 0666);
  } while (!stream_ && errno == EEXIST);
  require_success(stream_ != nullptr);
  if (!replaces) return;
  // Not everyone may give a file away, and not every file system has permissions.
  const int descriptor = fileno(stream_.get());
  if (fchown(descriptor, old.st_uid, old.st_gid) != 0) std::ignore = fchown(descriptor, getuid(), old.st_gid);
  fchmod(descriptor, old.st_mode & 0777);
}

AtomicFile::~AtomicFile() {
  if (!draft_.empty()) unlink(draft_.c_str());
}

void AtomicFile::write(std::string_view bytes) {
  require_success(bytes.empty() || std::fwrite(bytes.data(), 1, bytes.size(), stream_.get()) == bytes.size());
}

void AtomicFile::commit() {
  require_success(std::fflush(stream_.get()) == 0 && synchronize(fileno(stream_.get())));
  require_success(std::fclose(stream_.release()) == 0);
  require_success(std::rename(draft_.c_str(), target_.c_str()) == 0);
  draft_.clear();
  // The new name is in the folder. The file is in place by now, so a failure here is not reported as one.
  const int folder = open((target_.parent_path() / ".").c_str(), O_RDONLY | O_CLOEXEC);
  if (folder < 0) return;
  synchronize(folder);
  close(folder);
}

void AtomicFile::require_success(bool has_succeeded) const {
  if (!has_succeeded) reject("write", path_, errno);
}

}  // namespace wootz::formats
