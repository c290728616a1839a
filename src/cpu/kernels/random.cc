#include "cpu/kernels/kernels.h"

namespace wootz::cpu {
namespace {

class RandomKey final : public Kernel {
 public:
  explicit RandomKey(const Site& site) : wide_(site.dtype(0) == DType::kInt64) {}

  void run(const Invocation& call) const override {
    const Ids seed{call.operand(0), wide_};
    const Philox stream = Philox::from_seed(seed[0], seed[1]);
    *call.result<uint64_t>(0) = stream.key;
    std::ranges::copy(stream.counter, call.result<uint64_t>(1));
  }

 private:
  bool wide_;
};

class Uniform final : public Kernel {
 public:
  explicit Uniform(const Site& site)
      : routines_(site.routines),
        split_(Split::for_threads(site.result_shape().count(), 2, site.threads, 4 * site.routines.lanes)) {}

  void run(const Invocation& call) const override {
    const auto* counter = call.operand<uint64_t>(1);
    const Philox stream{*call.operand<uint64_t>(0), {counter[0], counter[1]}};
    split_.run(call.team, [&](int64_t first, int64_t count, int) {
      routines_.uniform(stream, first, count, call.result<float>() + first);
    });
  }

 private:
  const Routines& routines_;
  Split split_;
};

}  // namespace

std::unique_ptr<Kernel> make_random_key(const Site& site) { return std::make_unique<RandomKey>(site); }
std::unique_ptr<Kernel> make_uniform(const Site& site) { return std::make_unique<Uniform>(site); }

}  // namespace wootz::cpu
