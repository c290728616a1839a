#pragma once

#include <gmock/gmock.h>
#include <unistd.h>

#include <filesystem>
#include <random>

#include "wootz/wootz.hpp"

// What the tests of the C API share. They use it through the C++ header, which adds no logic.
namespace wootz::test {

using testing::ElementsAre;
using testing::HasSubstr;

// Uniform in [-1, 1).
inline Tensor numbers(const Dims& shape, unsigned seed = 1) {
  Tensor tensor = Tensor::zeros(shape);
  std::minstd_rand stream(seed);
  std::generate_n(tensor.data(), tensor.count(),
                  [&] { return static_cast<float>(stream() % 2000) / 1000 - 1; });
  return tensor;
}

// The message of the failure that `work` throws, which must have that status.
template <typename Work>
std::string failure(const Work& work, wootz_status status = WOOTZ_INVALID_ARGUMENT) {
  try {
    work();
  } catch (const Error& error) {
    EXPECT_EQ(error.status(), status) << error.what();
    return error.what();
  }
  return "(no failure)";
}

// The same, for a call of the C API.
inline std::string message(wootz_status actual, wootz_status status = WOOTZ_INVALID_ARGUMENT) {
  return failure([&] { check(actual); }, status);
}

// A path whose file is removed with it.
struct TemporaryFile {
  ~TemporaryFile() { std::filesystem::remove(path); }

  static inline int count = 0;
  const std::string path =
      testing::TempDir() + "wootz-" + std::to_string(getpid()) + "-" + std::to_string(++count);
};

// A suite that runs on each device: TEST_P(Name, ...) after WOOTZ_ON_BOTH_DEVICES(Name).
class OnDevice : public testing::TestWithParam<wootz_device> {
 protected:
  void SetUp() override {
    if (GetParam() == WOOTZ_GPU && !gpu_name()) GTEST_SKIP() << wootz_error_message();
  }
};

#define WOOTZ_ON_BOTH_DEVICES(Name)                                       \
  using Name = OnDevice; /* NOLINT(bugprone-macro-parentheses) */         \
  INSTANTIATE_TEST_SUITE_P(, Name, testing::Values(WOOTZ_CPU, WOOTZ_GPU), \
                           [](const auto& test) { return test.param == WOOTZ_CPU ? "Cpu" : "Gpu"; })

}  // namespace wootz::test
