// .wootz files, as a user meets them.

#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <fstream>

#include "api/support.h"

namespace wootz::test {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;
using testing::AllOf;
using testing::FloatNear;
using testing::Pointwise;

// Written by the first release, and never to be written again: an embedding, a convolution, a batch norm,
// dropout and an LSTM, after two steps of Adam.
constexpr const char* kFirstVersion = WOOTZ_SOURCE_DIR "/tests/cpp/api/files/version_1.wootz";

std::string content_of(const fs::path& path) {
  std::ostringstream content;
  content << std::ifstream(path, std::ios::binary).rdbuf();
  return content.str();
}

class Files : public testing::Test {
 protected:
  Files() { fs::create_directory(folder_); }
  ~Files() override { fs::remove_all(folder_); }

  static Model model(int64_t units = 2) {
    const Graph graph;
    const Value x = graph.input("x", {WOOTZ_ANY, 3});
    return {{x}, {dense(x, units)}, WOOTZ_CPU};
  }

  std::string refusal(const std::string& content) const {
    std::ofstream(path_, std::ios::binary) << content;
    return failure([&] { Model::load(path_); }, WOOTZ_BAD_FILE);
  }

  int64_t file_count() const { return std::distance(fs::directory_iterator(folder_), {}); }

  const fs::path folder_ = TemporaryFile().path;
  const std::string path_ = folder_ / "model.wootz";
};

TEST_F(Files, OfTheFirstVersionStillPredictAndTrain) {
  Model model = Model::load(kFirstVersion, WOOTZ_CPU);
  const Tensor ids = Tensor({2, 4}, std::vector<int32_t>{0, 1, 2, 3, 4, 2, 2, 1});
  const Tensor labels = Tensor({2}, std::vector<int32_t>{1, 0});
  const auto near = [](const std::vector<float>& expected) { return Pointwise(FloatNear(1e-5), expected); };
  EXPECT_EQ(model.metadata("labels"), "no,yes");
  EXPECT_EQ(model.steps(), 2);
  EXPECT_THAT(model.predict({ids})[0].to_vector(), near({0.0721712F, 0.0431914F, 0.0673417F, 0.0358832F}));
  EXPECT_NEAR(model.train({ids, labels}), 0.6914589, 1e-5);
  EXPECT_THAT(model.predict({ids})[0].to_vector(), near({0.0761505F, 0.0308520F, 0.0701793F, 0.0189125F}));
}

TEST_F(Files, AreTheSameEachTimeAndAfterLoading) {
  model().save(path_);
  const std::string first = content_of(path_);
  model().save(path_);
  EXPECT_EQ(content_of(path_), first);
  Model::load(kFirstVersion).save(path_, true);
  const std::string second = content_of(path_);
  Model::load(path_).save(path_, true);
  EXPECT_EQ(content_of(path_), second);
  EXPECT_EQ(file_count(), 1);
}

TEST_F(Files, HoldLargeWeightsAlignedAndAsTheyAre) {
  const Model large = model(30001);
  large.save(path_);
  const Tensor kernel = large.weight(large.list(WOOTZ_WEIGHTS)[0].name);
  EXPECT_EQ(content_of(path_).find(reinterpret_cast<const char*>(kernel.data()), 0, 4 * kernel.count()) % 64,
            0);
  const Tensor x = numbers({1, 3});
  EXPECT_TRUE(Model::load(path_, WOOTZ_CPU).predict({x})[0].to_vector() == large.predict({x})[0].to_vector());
}

TEST_F(Files, HoldGradientsToo) {
  const Graph graph;
  const Value x = graph.input("x", {WOOTZ_ANY, 4, 4, 2});
  Value y = pool(WOOTZ_MAX, resize(conv(group_norm(x, 2), 2, 2, WOOTZ_RELU), 8, 8, WOOTZ_BILINEAR));
  y = reshape(pad(pool(WOOTZ_MEAN, y), {0, 1, 0, 0}, {0, 0, 1, 0}), {WOOTZ_KEEP, 9, 2});
  y = gru(concat({attention(y, 1, 2), cumsum(slice(y, 2, 1), 1)}, 2), 2);
  y = gather(log_softmax(y), graph.constant(Tensor({1}, std::vector<int32_t>{1})), 1) * max(y);
  const Model saved({x}, gradients(y, {x}), WOOTZ_CPU);
  saved.save(path_);
  const Tensor images = numbers({2, 4, 4, 2});
  EXPECT_EQ(Model::load(path_, WOOTZ_CPU).predict({images})[0].to_vector(),
            saved.predict({images})[0].to_vector());
}

TEST_F(Files, AreRefusedWhereverTheyAreCutOrChanged) {
  model().save(path_);
  const std::string whole = content_of(path_);
  EXPECT_THAT(refusal(""), AllOf(HasSubstr(path_), HasSubstr("is empty")));
  EXPECT_THAT(refusal(whole + "?"), HasSubstr("should end after"));
  for (size_t at = 1; at < whole.size(); at += at < 48 ? 1 : 7) {
    ASSERT_THAT(refusal(whole.substr(0, at)), HasSubstr("is truncated")) << at;
    std::string changed = whole;
    changed[at] ^= 2;
    ASSERT_THAT(refusal(changed), HasSubstr(at < 8    ? "is not a .wootz file"
                                            : at < 12 ? "needs a newer version"
                                                      : "is corrupt"))
        << at;
  }
}

TEST_F(Files, OfOtherKindsAreNamed) {
  const std::pair<std::string, const char*> kinds[] = {
      {"PK\3\4 and so on", ".keras"},          {"\x89HDF\r\n\x1a\n", "HDF5"},
      {"\x08\x07\x12\x07pytorch", "no graph"}, {"version https://git-lfs.github.com/spec/v1\n", "Git LFS"},
      {"<!DOCTYPE html>", "web page"},         {"a,b\n1,2\n", "text"},
      {"\x89WOOTZ\n\1\0\0\0"s, "line ends"},   {"\1\2\3", "is not a .wootz file"},
  };
  for (const auto& [content, kind] : kinds) EXPECT_THAT(refusal(content), HasSubstr(kind));
}

TEST_F(Files, MustBeFiles) {
  const Model saved = model();
  const auto expect_refusal = [&](const std::string& path, int code, const char* reason) {
    wootz_model* loaded = nullptr;
    EXPECT_EQ(wootz_model_load(path.c_str(), WOOTZ_CPU, &loaded), WOOTZ_IO_ERROR);
    EXPECT_EQ(errno, code);
    EXPECT_THAT(wootz_error_message(), AllOf(HasSubstr("cannot read '" + path), HasSubstr(reason)));
    EXPECT_EQ(wootz_model_save(saved.get(), path.c_str(), false), WOOTZ_IO_ERROR);
    EXPECT_EQ(errno, code);
    EXPECT_THAT(wootz_error_message(), AllOf(HasSubstr("cannot write '" + path), HasSubstr(reason)));
  };
  expect_refusal(folder_, EISDIR, "is a directory");
  expect_refusal(folder_ / "no" / "model.wootz", ENOENT, "No such file");
  expect_refusal("", ENOENT, "No such file");
  ASSERT_EQ(mkfifo(path_.c_str(), 0600), 0);
  expect_refusal(path_, EINVAL, "a pipe");
  EXPECT_EQ(file_count(), 1);
}

TEST_F(Files, KeepTheirLinksAndPermissions) {
  const fs::path link = folder_ / "latest";
  const auto permissions = static_cast<fs::perms>(0640);
  fs::create_symlink("model.wootz", link);
  model(2).save(link);
  fs::permissions(path_, permissions);
  model(5).save(link);
  EXPECT_TRUE(fs::is_symlink(link));
  EXPECT_EQ(fs::status(path_).permissions(), permissions);
  EXPECT_THAT(Model::load(path_).list(WOOTZ_OUTPUTS)[0].shape, ElementsAre(WOOTZ_ANY, 5));
}

// A limit on the size of files stands for a full disk.
TEST_F(Files, StayAsTheyWereIfWritingFails) {
  model().save(path_);
  const std::string before = content_of(path_);
  rlimit usual{};
  getrlimit(RLIMIT_FSIZE, &usual);
  const rlimit tight = {100, usual.rlim_max};
  for (const Model& larger : {model(3), model(10000)}) {
    const auto handler = std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &tight);
    const wootz_status status = wootz_model_save(larger.get(), path_.c_str(), false);
    setrlimit(RLIMIT_FSIZE, &usual);
    std::signal(SIGXFSZ, handler);
    EXPECT_THAT(message(status, WOOTZ_IO_ERROR), HasSubstr("too large"));
    EXPECT_EQ(content_of(path_), before);
    EXPECT_EQ(file_count(), 1);
  }
}

}  // namespace
}  // namespace wootz::test
