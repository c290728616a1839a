// What becomes of an ONNX file that is hostile. The answers of sound files are tested in Python, beside
// onnxruntime.

#include <fstream>

#include "api/support.h"
#include "fuzzer.h"

namespace wootz::test {
namespace {

const std::filesystem::path kFolder = WOOTZ_SOURCE_DIR "/tests/python/models/files";

std::string content_of(const std::filesystem::path& path) {
  std::ostringstream content;
  content << std::ifstream(path, std::ios::binary).rdbuf();
  return content.str();
}

TEST(OnnxFiles, AreToldByTheirContentAndCannotHoldTheOptimizer) {
  const TemporaryFile file;
  std::filesystem::copy_file(kFolder / "pytorch.onnx", file.path);
  EXPECT_THAT(Model::load(file.path, WOOTZ_CPU).predict({numbers({2, 7, 3})})[1].shape(),
              ElementsAre(2, 7, 4));

  const Model trained = Model::load(WOOTZ_SOURCE_DIR "/tests/cpp/api/files/version_1.wootz", WOOTZ_CPU);
  EXPECT_THAT(failure([&] { trained.save(file.path + ".onnx", true); }),
              HasSubstr("cannot hold the optimizer"));
}

class OnnxFuzzer : public testing::Test, public Fuzzer {
 protected:
  // Mostly small, or else so large that it is refused: one between would only make a run slow.
  int64_t number() override {
    constexpr std::array<int64_t, 4> kHuge = {INT64_MAX, INT64_MIN, int64_t{1} << 47, -(int64_t{1} << 47)};
    return below(6) == 0 ? pick(kHuge) : static_cast<int64_t>(below(12)) - 3;
  }

  // Raw data gets another number, and a name becomes one that was met before.
  std::string mutated_leaf(std::string bytes) override {
    if (bytes.size() % 8 == 0 && bytes.find('\0') != std::string::npos) {
      const int64_t other = number();
      return bytes.replace(below(bytes.size() / 8) * 8, 8, reinterpret_cast<const char*>(&other), 8);
    }
    names_.push_back(bytes);
    return pick(names_);
  }

  // Whether it loads and runs. It may fail only with an error that is the file's fault.
  bool survives(const std::string& content) const {
    std::ofstream(file_.path, std::ios::binary) << content;
    try {
      Model model = Model::load(file_.path, WOOTZ_CPU);
      std::vector<Tensor> inputs;
      for (const Info& input : model.list(WOOTZ_INPUTS)) {
        Dims shape = input.shape;
        for (int64_t& size : shape) size = size == WOOTZ_ANY ? 2 : std::min<int64_t>(size, 16);
        inputs.push_back(Tensor::zeros(shape, input.dtype));
      }
      model.predict(inputs);
      return true;
    } catch (const Error& error) {
      EXPECT_NE(error.status(), WOOTZ_INTERNAL_ERROR) << error.what();
      return false;
    }
  }

  std::vector<std::string> names_;
  TemporaryFile file_;
};

TEST_F(OnnxFuzzer, ChangesFieldsAndBytes) {
  for (const char* name : {"pytorch.onnx", "torchscript.onnx"}) {
    const std::string sound = content_of(kFolder / name);
    ASSERT_TRUE(survives(sound));
    int survivors = 0;
    for (int round = 0; round < rounds(40); ++round) {
      std::string content = mutated(sound);
      if (round % 8 == 0) content[below(content.size())] = static_cast<char>(below(256));
      survivors += survives(content) ? 1 : 0;
      EXPECT_FALSE(survives(sound.substr(0, below(sound.size() / 2))));
    }
    EXPECT_GT(survivors, 0);
    EXPECT_LT(survivors, rounds(40));
  }
}

}  // namespace
}  // namespace wootz::test
