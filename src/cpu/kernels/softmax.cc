#include <optional>

#include "cpu/kernels/checked_ids.h"
#include "cpu/kernels/kernels.h"

namespace wootz::cpu {
namespace {

Split split_rows(const Site& site) {
  const Shape& logits = site.shape(0);
  return Split::for_threads(logits.count(0, logits.rank() - 1), 100 + 2 * static_cast<double>(logits.back()),
                            site.threads);
}

class Softmax final : public Kernel {
 public:
  explicit Softmax(const Site& site)
      : routines_(site.routines),
        classes_(site.shape(0).back()),
        log_(site.node.attributes.get<bool>("log")),
        split_(split_rows(site)) {}

  void run(const Invocation& call) const override {
    split_.run(call.team, [&](int64_t first, int64_t count, int) {
      for (int64_t at = first * classes_; at < (first + count) * classes_; at += classes_) {
        routines_.softmax(call.operand<float>(0) + at, classes_, log_, call.result<float>() + at);
      }
    });
  }

 private:
  const Routines& routines_;
  int64_t classes_;
  bool log_;
  Split split_;
};

class CrossEntropy final : public Kernel {
 public:
  explicit CrossEntropy(const Site& site)
      : routines_(site.routines), classes_(site.shape(0).back()), split_(split_rows(site)) {
    if (is_index(site.dtype(1))) ids_.emplace(site, 1, "labels", 0, classes_);
  }

  void run(const Invocation& call) const override {
    const Ids ids = ids_ ? ids_->read(call) : Ids{};
    split_.run(call.team, [&](int64_t first, int64_t count, int) {
      for (int64_t row = first; row < first + count; ++row) {
        const float* logits = call.operand<float>(0) + row * classes_;
        float* gradient = call.result<float>(1) + row * classes_;
        float& loss = call.result<float>(0)[row] = 0;
        if (ids_) {
          loss = routines_.sparse_cross_entropy(logits, ids[row], classes_, gradient);
        } else if (classes_ > 0) {
          loss = routines_.cross_entropy(logits, call.operand<float>(1) + row * classes_, classes_, gradient);
        }
      }
    });
  }

 private:
  const Routines& routines_;
  int64_t classes_;
  std::optional<CheckedIds> ids_;
  Split split_;
};

}  // namespace

std::unique_ptr<Kernel> make_softmax(const Site& site) { return std::make_unique<Softmax>(site); }
std::unique_ptr<Kernel> make_cross_entropy(const Site& site) { return std::make_unique<CrossEntropy>(site); }

}  // namespace wootz::cpu
