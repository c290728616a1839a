#include "cpu/spoiling.h"

#include <cstdlib>
#include <span>
#include <string>

#include "base/text.h"

namespace wootz::cpu {
namespace {

// It has no stretches, so that a chain reads its result only once that is spoiled.
class Spoiled final : public Kernel {
 public:
  Spoiled(const Site& site, std::unique_ptr<Kernel> sound)
      : sound_(std::move(sound)), dtype_(site.node.results[0].dtype), count_(site.result_shape().count()) {
    scratch_.add_bytes(sound_->scratch_bytes());
    preparation_ = sound_->preparation();
  }

  void prepare(const Invocation& call, std::byte* target) const override { sound_->prepare(call, target); }

  void run(const Invocation& call) const override {
    constexpr float kFactor = 1.01F;
    sound_->run(call);
    visit_dtype(dtype_, [&]<typename T>(T) {
      for (T& value : std::span(call.result<T>(), count_)) {
        if constexpr (std::is_same_v<T, float>) {
          value *= kFactor;
        } else {
          value ^= T{1};
        }
      }
    });
  }

 private:
  std::unique_ptr<Kernel> sound_;
  DType dtype_;
  int64_t count_;
};

}  // namespace

std::unique_ptr<Kernel> spoil_if_asked(const Site& site, std::unique_ptr<Kernel> kernel) {
  static const char* const names = std::getenv("_WOOTZ_SPOIL");
  if (names == nullptr || !site.wanted[0] ||
      text(',', names, ',').find(text(',', site.node.op->name, ',')) == std::string::npos) {
    return kernel;
  }
  return std::make_unique<Spoiled>(site, std::move(kernel));
}

}  // namespace wootz::cpu
