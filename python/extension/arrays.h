// How numpy's arrays cross into the library and back, with no copy. _arrays.py has brought each to a type and
// a layout that are taken here, and keeps it alive for as long as the library uses it.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <memory>
#include <optional>
#include <vector>

#include "wootz/wootz.hpp"

namespace wootz::python {

namespace nb = nanobind;

inline nb::dlpack::dtype to_dlpack(wootz_dtype dtype) {
  switch (dtype) {
    case WOOTZ_INT32: return nb::dtype<int32_t>();
    case WOOTZ_INT64: return nb::dtype<int64_t>();
    case WOOTZ_BOOL: return nb::dtype<bool>();
    case WOOTZ_FLOAT64: return nb::dtype<double>();
    default: return nb::dtype<float>();
  }
}

inline std::optional<wootz_dtype> from_dlpack(nb::dlpack::dtype type) {
  for (wootz_dtype dtype : {WOOTZ_FLOAT32, WOOTZ_INT32, WOOTZ_INT64, WOOTZ_BOOL, WOOTZ_FLOAT64}) {
    if (to_dlpack(dtype) == type) return dtype;
  }
  return std::nullopt;
}

}  // namespace wootz::python

namespace nanobind::detail {

// NOLINTBEGIN(readability-identifier-naming): nanobind dictates these.
template <>
struct type_caster<wootz::Tensor> {
  NB_TYPE_CASTER(wootz::Tensor, const_name("numpy.typing.NDArray[typing.Any]"))

  // It never converts, since nothing would keep the result alive.
  bool from_python(handle source, uint32_t /*flags*/, cleanup_list* cleanup) noexcept try {
    make_caster<ndarray<ro, c_contig, device::cpu>> caster;
    if (!caster.from_python(source, 0, cleanup)) return false;
    const auto& array = caster.value;
    const wootz::Dims shape(array.shape_ptr(), array.shape_ptr() + array.ndim());
    value = wootz::Tensor::wrap(shape, const_cast<void*>(array.data()),
                                wootz::python::from_dlpack(array.dtype()).value());
    return true;
  } catch (...) {
    return false;
  }

  static handle from_cpp(const wootz::Tensor& tensor, rv_policy /*policy*/, cleanup_list* cleanup) noexcept
      try {
    const wootz::Dims dims = tensor.shape();
    const std::vector<size_t> shape(dims.begin(), dims.end());
    const capsule owner(new wootz::Tensor(tensor),
                        [](void* copy) noexcept { delete static_cast<wootz::Tensor*>(copy); });
    const ndarray<numpy> array(wootz_tensor_data(tensor.get()), shape.size(), shape.data(), owner, nullptr,
                               wootz::python::to_dlpack(tensor.dtype()));
    return make_caster<ndarray<numpy>>::from_cpp(array, rv_policy::reference, cleanup);
  } catch (...) {
    PyErr_NoMemory();
    return {};
  }
};

template <>
struct type_caster<wootz_matrix> {
  NB_TYPE_CASTER(wootz_matrix, const_name("numpy.typing.NDArray[typing.Any]"))

  bool from_python(handle source, uint32_t /*flags*/, cleanup_list* cleanup) noexcept {
    make_caster<ndarray<ro, ndim<2>, device::cpu>> caster;
    if (!caster.from_python(source, 0, cleanup)) return false;
    const auto& array = caster.value;
    const std::optional<wootz_dtype> type = wootz::python::from_dlpack(array.dtype());
    if (!type) return false;
    const int64_t* shape = array.shape_ptr();
    value = {*type, const_cast<void*>(array.data()), shape[0], shape[1], array.stride(0), array.stride(1)};
    return true;
  }
};
// NOLINTEND(readability-identifier-naming)

}  // namespace nanobind::detail
