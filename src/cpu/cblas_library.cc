// Loading the CBLAS, and calling it.

#include <dlfcn.h>
#include <sys/resource.h>

#include <algorithm>
#include <mutex>
#include <optional>

#include "base/machine.h"
#include "cpu/cblas.h"

namespace wootz::cpu::cblas {
namespace {

constexpr int kRowMajor = 101;
constexpr int kPlain = 111;
constexpr int kTransposed = 112;

template <typename T>
using Gemm = void(int order, int a_form, int b_form, int m, int n, int k, T alpha, const T* a, int a_stride,
                  const T* b, int b_stride, T beta, T* c, int c_stride);

struct Library {
  Gemm<float>* floats;
  Gemm<double>* doubles;
  int (*get_threads)();  // These two are OpenBLAS's.
  void (*set_threads)(int);
};

template <typename Function>
Function* find(void* handle, const char* name) {
  return reinterpret_cast<Function*>(dlsym(handle, name));
}

#if defined(__APPLE__)
void* open_library() {
  return dlopen("/System/Library/Frameworks/Accelerate.framework/Accelerate", RTLD_NOW | RTLD_LOCAL);
}
#else
void* open_library() {
  constexpr const char* kName = "libopenblas.so.0";
  // It maps large buffers, and hangs or exits if it cannot.
  for (const auto resource : {RLIMIT_AS, RLIMIT_DATA}) {
    if (rlimit limit{}; getrlimit(resource, &limit) != 0 || limit.rlim_cur != RLIM_INFINITY) return nullptr;
  }
  // The global symbols of another BLAS would stand in for some of its own.
  const bool has_global_blas = dlsym(RTLD_DEFAULT, "cblas_sgemm") != nullptr;
  void* handle = dlopen(kName, RTLD_LAZY | RTLD_LOCAL | (has_global_blas ? RTLD_NOLOAD : 0));
  if (handle == nullptr) return nullptr;
  // Its serial build may not be called from several threads, and its OpenMP build starts a team in each.
  constexpr int kPthreadBuild = 1;
  auto* const build = find<int()>(handle, "openblas_get_parallel");
  return build != nullptr && build() == kPthreadBuild ? handle : nullptr;
}
#endif

const std::optional<Library>& library() {
  static const std::optional<Library> found = []() -> std::optional<Library> {
    void* handle = open_library();
    if (handle == nullptr) return std::nullopt;
    const Library functions = {
        find<Gemm<float>>(handle, "cblas_sgemm"), find<Gemm<double>>(handle, "cblas_dgemm"),
        find<int()>(handle, "openblas_get_num_threads"), find<void(int)>(handle, "openblas_set_num_threads")};
    if (functions.floats == nullptr || functions.doubles == nullptr) return std::nullopt;
    return functions;
  }();
  return found;
}

bool can_be_confined() { return library()->get_threads != nullptr && library()->set_threads != nullptr; }

// While one lives, OpenBLAS works on the thread that calls it: its own threads would go on spinning beside
// ours. The setting is the process's, so it is put back for whoever else uses the library.
class Confinement {
 public:
  Confinement() {
    const std::lock_guard lock(state().mutex);
    if (state().holders++ > 0) return;
    state().threads = library()->get_threads();
    library()->set_threads(1);
  }

  ~Confinement() {
    const std::lock_guard lock(state().mutex);
    if (--state().holders == 0) library()->set_threads(state().threads);
  }

  Confinement(const Confinement&) = delete;
  Confinement& operator=(const Confinement&) = delete;

 private:
  struct State {
    std::mutex mutex;
    int holders = 0, threads = 0;
  };

  static State& state() {
    static auto* const shared = new State;  // Never destroyed: a step may be running at exit.
    return *shared;
  }
};

template <typename T>
void call(const MatrixProduct<T>& p) {
  struct Form {
    int form, stride;
  };
  const auto form_of = [](const auto& x, int64_t rows, int64_t columns) {
    return x.column_stride == 1 ? Form{kPlain, static_cast<int>(std::max(x.row_stride, columns))}
                                : Form{kTransposed, static_cast<int>(std::max(x.column_stride, rows))};
  };
  const Form a = form_of(p.a, p.m, p.k);
  const Form b = form_of(p.b, p.k, p.n);
  std::get<Gemm<T>*>(std::pair(library()->floats, library()->doubles))(
      kRowMajor, a.form, b.form, static_cast<int>(p.m), static_cast<int>(p.n), static_cast<int>(p.k), p.scale,
      p.a.data, a.stride, p.b.data, b.stride, p.accumulates ? 1 : 0, p.c,
      static_cast<int>(std::max(p.c_row_stride, p.n)));
}

}  // namespace

// Accelerate takes the threads that it likes, so it serves only where no fewer were asked for.
bool is_usable(int threads) { return library() && (can_be_confined() || threads >= usable_cpus()); }

template <typename T>
void multiply(const MatrixProduct<T>& product, int threads, const Team& team) {
  if (!can_be_confined()) return call(product);
  constexpr int kMostCallers = 48;  // The smallest builds of OpenBLAS have buffers for 50.
  const Confinement confinement;
  product.share_out(team, std::min(threads, kMostCallers), [](const MatrixProduct<T>& part) { call(part); });
}

template void multiply(const MatrixProduct<float>&, int, const Team&);
template void multiply(const MatrixProduct<double>&, int, const Team&);

}  // namespace wootz::cpu::cblas
