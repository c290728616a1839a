// Deciding which products the CBLAS takes.

#include <cstdlib>
#include <limits>
#include <map>
#include <mutex>
#include <string_view>

#include "base/disk_cache.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "cpu/cblas.h"
#include "cpu/routines.h"

namespace wootz::cpu::cblas {
namespace {

// Below these, a product does not repay the loading and the trial.
constexpr double kFewestMultiplications = 1 << 28;
constexpr int64_t kShortestSide = 128;

// Past this the rates no longer change, and a trial would only take longer.
constexpr int64_t kLongestTrialSide = 1000;

// Noise must not decide, and the engine's kernel saves the ops after it a pass over memory.
constexpr double kMargin = 1.25;
constexpr int kRounds = 5;

std::atomic<bool> forbidden = false;

// A dense product that stands for the class of `product`, as yet without data.
template <typename T>
MatrixProduct<T> sample_of(const MatrixProduct<T>& product) {
  using Operand = typename MatrixProduct<T>::Operand;
  const auto dense = [](const Operand& x, int64_t rows, int64_t columns) {
    return x.column_stride == 1 ? Operand{nullptr, columns, 1} : Operand{nullptr, 1, rows};
  };
  const int64_t m = std::min(product.m, kLongestTrialSide);
  const int64_t n = std::min(product.n, kLongestTrialSide);
  const int64_t k = std::min(product.k, kLongestTrialSide);
  return {m, n, k, dense(product.a, m, k), dense(product.b, k, n), nullptr, n};
}

template <typename T>
bool wins_trial(MatrixProduct<T> sample, int threads) {
  const std::vector<T> a(sample.m * sample.k, 1);
  const std::vector<T> b(sample.k * sample.n, 1);
  std::vector<T> c(sample.m * sample.n);
  sample.a.data = a.data();
  sample.b.data = b.data();
  sample.c = c.data();
  ThreadPool& pool = ThreadPool::shared();
  const Team team = threads == pool.size() ? Team(pool) : Team();
  const auto time = [&](void (*contender)(const MatrixProduct<T>&, int, const Team&), double& least) {
    const Stopwatch watch;
    contender(sample, threads, team);
    least = std::min(least, watch.seconds());
  };
  double ours = std::numeric_limits<double>::infinity();
  double theirs = ours;
  for (int round = 0; round < kRounds; ++round) {
    time(multiply_natively, ours);
    time(cblas::multiply<T>, theirs);
  }
  return theirs * kMargin < ours;
}

template <typename T>
bool has_won(const MatrixProduct<T>& sample, int threads) {
  struct Verdicts {
    std::mutex mutex;
    std::map<std::string, bool> by_key;
  };
  static auto* const known = new Verdicts;  // Never destroyed: a step may be compiling at exit.
  const std::string key = verdict_key(sample, threads);
  const std::lock_guard lock(known->mutex);
  if (const auto found = known->by_key.find(key); found != known->by_key.end()) return found->second;
  std::optional<std::string> verdict = disk_cache::read(key);
  if (!verdict && is_usable(threads)) {
    verdict = wins_trial(sample, threads) ? "faster" : "slower";
    disk_cache::write(key, *verdict);
  }
  return known->by_key[key] = verdict == "faster" && is_usable(threads);
}

}  // namespace

template <typename T>
std::string verdict_key(const MatrixProduct<T>& product, int threads) {
  const MatrixProduct<T> sample = sample_of(product);
  return text("cblas on ", sizeof(T), ' ', Dims{bits_for(sample.m), bits_for(sample.n), bits_for(sample.k)},
              ' ', sample.a.column_stride == 1, sample.b.column_stride == 1, " against ",
              supported_routines().front().name, ' ', threads);
}

void forbid(bool is_so) { forbidden = is_so; }

bool is_forbidden() { return forbidden; }

template <typename T>
bool is_faster(const MatrixProduct<T>& p, int threads) {
  const int64_t largest = std::max(
      {p.m, p.n, p.k, p.a.row_stride, p.a.column_stride, p.b.row_stride, p.b.column_stride, p.c_row_stride});
  if (forbidden || largest > std::numeric_limits<int>::max()) return false;
  if (const char* order = std::getenv("_WOOTZ_CBLAS"))
    return std::string_view(order) == "always" && is_usable(threads);
  return std::min({p.m, p.n, p.k}) >= kShortestSide && p.multiplications() >= kFewestMultiplications &&
         has_won(sample_of(p), threads);
}

template std::string verdict_key(const MatrixProduct<float>&, int);
template bool is_faster(const MatrixProduct<float>&, int);
template bool is_faster(const MatrixProduct<double>&, int);

}  // namespace wootz::cpu::cblas
