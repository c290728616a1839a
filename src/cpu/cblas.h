#pragma once

#include <string>

#include "cpu/matrix_product.h"

// The system's CBLAS: Accelerate on a Mac, and elsewhere OpenBLAS, if it is installed. It is loaded only to
// be timed on a large product, or because it has won one.
namespace wootz::cpu::cblas {

// Whether it should take products of these sizes and strides. The first question about a class of sizes has
// it timed against the engine, and the answer is remembered on disk. _WOOTZ_CBLAS=always or never overrules
// that.
template <typename T>
bool is_faster(const MatrixProduct<T>& p, int threads);

// The name of that answer in the disk cache.
template <typename T>
std::string verdict_key(const MatrixProduct<T>& product, int threads);

// While it is forbidden, it is never faster.
void forbid(bool is_so);
bool is_forbidden();

// Whether there is one that can keep to so many threads. Loads it.
bool is_usable(int threads);

// It must be usable, and the sizes and strides must fit an int.
template <typename T>
void multiply(const MatrixProduct<T>& product, int threads, const Team& team);

}  // namespace wootz::cpu::cblas
