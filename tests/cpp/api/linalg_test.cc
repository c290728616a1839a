// Linear algebra.

#include <dlfcn.h>

#include <cmath>
#include <cstdlib>

#include "api/support.h"

namespace wootz::test {
namespace {

using testing::AllOf;
using Rows = std::vector<std::vector<double>>;

enum class Order { kRows, kColumns, kSliced, kReversed };
constexpr Order kOrders[] = {Order::kRows, Order::kColumns, Order::kSliced, Order::kReversed};

// A matrix in memory of just its extent, with NaN in the gaps.
class Stored {
 public:
  Stored(wootz_dtype dtype, int64_t rows, int64_t columns, Order order = Order::kRows)
      : view_(order == Order::kColumns ? wootz_column_major(dtype, nullptr, rows, columns)
                                       : wootz_row_major(dtype, nullptr, rows, columns)) {
    const int64_t spacing = order == Order::kSliced ? 3 : 1;
    const int64_t count = rows * columns * spacing;
    const int64_t first = order == Order::kReversed && count > 0 ? count - 1 : 0;
    view_.row_stride *= order == Order::kReversed ? -1 : spacing;
    view_.column_stride *= order == Order::kReversed ? -1 : spacing;
    if (dtype == WOOTZ_FLOAT32) {
      floats_.assign(count, NAN);
      view_.data = floats_.data() + first;
    } else {
      doubles_.assign(count, NAN);
      view_.data = doubles_.data() + first;
    }
  }

  Stored(wootz_dtype dtype, const Rows& rows, Order order = Order::kRows)
      : Stored(dtype, std::ssize(rows), std::ssize(rows[0]), order) {
    for (int64_t i = 0; i < view_.rows; ++i) {
      for (int64_t j = 0; j < view_.columns; ++j) {
        if (dtype == WOOTZ_FLOAT32) at<float>(i, j) = static_cast<float>(rows[i][j]);
        if (dtype == WOOTZ_FLOAT64) at<double>(i, j) = rows[i][j];
      }
    }
  }

  Stored(const Stored&) = delete;
  operator wootz_matrix() const { return view_; }  // NOLINT(google-explicit-constructor)

  Rows rows() const {
    Rows rows(view_.rows, std::vector<double>(view_.columns));
    for (int64_t i = 0; i < view_.rows; ++i) {
      for (int64_t j = 0; j < view_.columns; ++j)
        rows[i][j] = view_.dtype == WOOTZ_FLOAT32 ? at<float>(i, j) : at<double>(i, j);
    }
    return rows;
  }

 private:
  template <typename T>
  T& at(int64_t i, int64_t j) const {
    return static_cast<T*>(view_.data)[i * view_.row_stride + j * view_.column_stride];
  }

  wootz_matrix view_;
  std::vector<float> floats_;
  std::vector<double> doubles_;
};

// Small whole numbers, whose products are exact in both types.
Rows whole_numbers(size_t rows, size_t columns, unsigned seed = 1) {
  std::minstd_rand stream(seed);
  Rows matrix(rows, std::vector<double>(columns));
  for (auto& row : matrix) std::generate(row.begin(), row.end(), [&] { return stream() % 9 - 4.0; });
  return matrix;
}

Rows operator*(const Rows& a, const Rows& b) {
  const size_t columns = b[0].size();
  Rows c(a.size(), std::vector<double>(columns));
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t k = 0; k < b.size(); ++k) {
      const double factor = a[i][k];
      const double* from = b[k].data();
      double* to = c[i].data();
      for (size_t j = 0; j < columns; ++j) to[j] += factor * from[j];
    }
  }
  return c;
}

Rows transposed(const Rows& a) {
  Rows turned(a[0].size());
  for (const auto& row : a) {
    for (size_t j = 0; j < row.size(); ++j) turned[j].push_back(row[j]);
  }
  return turned;
}

// The largest difference of two elements, or NaN.
double distance(const Rows& a, const Rows& b) {
  double largest = 0;
  for (size_t i = 0; i < a.size(); ++i) {
    for (size_t j = 0; j < a[i].size(); ++j) {
      const double difference = std::abs(a[i][j] - b.at(i).at(j));
      if (std::isnan(difference) || difference > largest) largest = difference;
    }
  }
  return largest;
}

class Linalg : public testing::TestWithParam<wootz_dtype> {
 protected:
  using Function = wootz_status (*)(wootz_matrix, wootz_matrix, wootz_matrix);

  // For answers of about 1, and condition numbers of some thousands.
  static double tolerance() { return GetParam() == WOOTZ_FLOAT32 ? 1e-5 : 1e-11; }

  static Rows answer(Function function, const Rows& a, const Rows& b, Order order = Order::kRows) {
    const Stored x(GetParam(), std::ssize(a[0]), std::ssize(b[0]), order);
    check(function(Stored(GetParam(), a, order), Stored(GetParam(), b, order), x));
    return x.rows();
  }

  static Rows factor(const Rows& a, Order order = Order::kRows) {
    const Stored l(GetParam(), a, order);
    linalg::cholesky(l, l);
    return l.rows();
  }

  static void expect_products_in_all_orders(size_t m, size_t n, size_t k) {
    const Rows a = whole_numbers(m, k, 1);
    const Rows b = whole_numbers(k, n, 2);
    const Rows expected = a * b;
    for (int i = 0; i < 16; ++i) {
      const Stored c(GetParam(), static_cast<int64_t>(m), static_cast<int64_t>(n),
                     kOrders[(i + i / 4 * 2) % 4]);
      linalg::matmul(Stored(GetParam(), a, kOrders[i / 4]), Stored(GetParam(), b, kOrders[i % 4]), c);
      ASSERT_EQ(distance(c.rows(), expected), 0) << m << " by " << n << " by " << k << ", in orders " << i;
    }
  }
};

INSTANTIATE_TEST_SUITE_P(, Linalg, testing::Values(WOOTZ_FLOAT32, WOOTZ_FLOAT64), [](const auto& test) {
  return test.param == WOOTZ_FLOAT32 ? "Float32" : "Float64";
});

TEST_P(Linalg, DoesNotReadRowsAsColumns) {
  for (const Order order : kOrders) {
    for (const Function function : {wootz_linalg_solve, wootz_linalg_lstsq}) {
      EXPECT_LT(
          distance(answer(function, {{85, 90}, {1, -1}}, {{400}, {0}}, order), {{16.0 / 7}, {16.0 / 7}}),
          tolerance());
    }
  }
}

TEST_P(Linalg, MultipliesInAnyOrder) {
  for (const auto [m, n, k] :
       {std::array<size_t, 3>{1, 1, 1}, {1, 17, 5}, {7, 1, 3}, {5, 9, 1}, {13, 19, 17}})
    expect_products_in_all_orders(m, n, k);
  expect_products_in_all_orders(101, 3, 260);
  expect_products_in_all_orders(2, 1030, 3);
}

TEST_P(Linalg, TakesRepeatedElementsAndWritesOverItsInputs) {
  const Stored one(GetParam(), {{2}});
  wootz_matrix twos = one;
  twos.rows = twos.columns = 2;
  twos.row_stride = twos.column_stride = 0;
  const Stored a(GetParam(), {{1, 2}, {3, 4}});
  linalg::matmul(a, twos, a);
  EXPECT_EQ(a.rows(), (Rows{{6, 6}, {14, 14}}));
  linalg::matmul(a, a, a);
  EXPECT_EQ(a.rows(), (Rows{{120, 120}, {280, 280}}));
  const Stored b(GetParam(), {{0, 2}, {4, 0}});
  linalg::solve(b, b, b);
  EXPECT_EQ(b.rows(), (Rows{{1, 0}, {0, 1}}));
}

TEST_P(Linalg, TakesEmptyMatrices) {
  const auto empty = [](int64_t rows, int64_t columns) {
    return wootz_row_major(GetParam(), nullptr, rows, columns);
  };
  const Stored product(GetParam(), 2, 1);
  linalg::matmul(empty(2, 0), empty(0, 1), product);
  EXPECT_EQ(product.rows(), (Rows{{0}, {0}}));
  const Stored x(GetParam(), 2, 1);
  linalg::lstsq(empty(0, 2), empty(0, 1), x);
  EXPECT_EQ(x.rows(), (Rows{{0}, {0}}));
  EXPECT_EQ(wootz_linalg_solve(empty(0, 0), empty(0, 3), empty(0, 3)), WOOTZ_OK);
  EXPECT_EQ(wootz_linalg_solve(Stored(GetParam(), {{2}}), empty(1, 0), empty(1, 0)), WOOTZ_OK);
  EXPECT_EQ(wootz_linalg_cholesky(empty(0, 0), empty(0, 0)), WOOTZ_OK);
}

TEST_P(Linalg, SolvesAndFactorisesMatricesOfSeveralBlocks) {
  const Rows a = whole_numbers(150, 150);
  const Rows x = whole_numbers(150, 40, 2);
  EXPECT_LT(distance(answer(wootz_linalg_solve, a, a * x, Order::kSliced), x), tolerance());
  EXPECT_LT(distance(answer(wootz_linalg_lstsq, a, a * x, Order::kColumns), x), tolerance());
  Rows l = a;
  for (size_t i = 0; i < l.size(); ++i) {
    std::fill(l[i].begin() + static_cast<int64_t>(i), l[i].end(), 0);
    l[i][i] = 32;
  }
  EXPECT_LT(distance(factor(l * transposed(l), Order::kReversed), l), tolerance());
}

TEST_P(Linalg, SaysThatAMatrixIsSingularAndWritesNothing) {
  Rows thirds = whole_numbers(40, 39) * whole_numbers(39, 40, 2);
  for (auto& row : thirds) std::for_each(row.begin(), row.end(), [](double& x) { x /= 3; });
  for (const Rows& a : {Rows{{0}}, Rows{{1, 2}, {2, 4}}, Rows{{1, 2, 3}, {4, 5, 6}, {7, 8, 9}},
                        Rows{{0.1, 0.2, 0.3}, {0.4, 0.5, 0.6}, {0.7, 0.8, 0.9}}, thirds}) {
    const Rows before = whole_numbers(a.size(), 1);
    const Stored x(GetParam(), before);
    EXPECT_THAT(message(wootz_linalg_solve(Stored(GetParam(), a), x, x), WOOTZ_SINGULAR),
                HasSubstr("is singular"));
    EXPECT_EQ(x.rows(), before);
  }
}

TEST_P(Linalg, IsNotFooledByTheScalesOfRowsAndColumns) {
  const double large = GetParam() == WOOTZ_FLOAT32 ? 0x1p60 : 0x1p500;
  // No scaling of rows and then columns by their largest elements mends the first column's.
  const Rows a = Rows{{1, 1, 1}, {1, 2, 4}, {0, 1, 1}};
  const Rows ones = {{1}, {1}, {1}};
  const Rows scales = {{large, 0, 0}, {0, 1, 0}, {0, 0, 1 / large}};
  EXPECT_LT(distance(scales * answer(wootz_linalg_solve, a * scales, a * ones), ones), tolerance());
  EXPECT_LT(distance(answer(wootz_linalg_solve, scales * a, scales * a * ones), ones), tolerance());
  EXPECT_LT(distance(scales * answer(wootz_linalg_lstsq, a * scales, a * ones), ones), tolerance());
  EXPECT_EQ(factor(scales * scales), scales);
  EXPECT_THAT(failure([&] { answer(wootz_linalg_solve, {{1 / large / large}}, {{large}}); }),
              HasSubstr("of 'x' [1,1] is too large"));
}

TEST_P(Linalg, FitsWithTheShortestSolution) {
  const auto fit = [](const Rows& a, const Rows& b) { return answer(wootz_linalg_lstsq, a, b); };
  EXPECT_LT(distance(fit({{1, 0}, {1, 1}, {1, 2}}, {{6}, {0}, {0}}), {{5}, {-3}}), tolerance());
  EXPECT_LT(distance(fit({{3, 4}}, {{25}}), {{3}, {4}}), tolerance());
  EXPECT_LT(distance(fit({{0.1, 0.3}, {0.2, 0.6}, {0.7, 2.1}}, {{1}, {2}, {7}}), {{1}, {3}}), tolerance());
  EXPECT_LT(distance(fit({{0, 2}, {0, 2}}, {{1}, {3}}), {{0}, {1}}), tolerance());
  EXPECT_EQ(fit({{0, 0}, {0, 0}}, {{1}, {3}}), (Rows{{0}, {0}}));
}

TEST_P(Linalg, SaysWhyThereIsNoCholeskyFactor) {
  EXPECT_THAT(failure([] {
                factor({{4, 1}, {2, 4}});
              }),
              HasSubstr("must be symmetric, but has 2 at [1,0] and 1 at [0,1]"));
  for (const Rows& a : {Rows{{-1}}, Rows{{1, 2}, {2, 1}}, Rows{{0.01, 0.03}, {0.03, 0.09}}})
    EXPECT_THAT(failure([&] { factor(a); }, WOOTZ_SINGULAR), HasSubstr("is not positive definite"));
}

TEST_P(Linalg, RefusesWhatIsNotFiniteButInProducts) {
  const Rows bad = {{1, 0}, {INFINITY, 1}};
  const Rows good = {{1, 0}, {0, 1}};
  EXPECT_THAT(failure([&] { answer(wootz_linalg_solve, bad, good); }),
              HasSubstr("'a' [2,2] has inf at [1,0]"));
  EXPECT_THAT(failure([&] { answer(wootz_linalg_lstsq, good, bad); }),
              HasSubstr("'b' [2,2] has inf at [1,0]"));
  EXPECT_THAT(failure([] { factor({{NAN}}); }), HasSubstr("must be finite"));
  EXPECT_THAT(answer(wootz_linalg_matmul, bad, good)[1], ElementsAre(INFINITY, testing::IsNan()));
}

TEST(LinalgArguments, AreNamedWithTheirRules) {
  std::array<double, 8> memory{};
  const wootz_matrix square = linalg::row_major(memory.data(), 2, 2);
  const wootz_matrix wide = linalg::row_major(memory.data(), 2, 3);
  const auto with = [&](auto wootz_matrix::*member, auto value) {
    wootz_matrix changed = square;
    changed.*member = value;
    return message(wootz_linalg_matmul(square, square, changed));
  };
  EXPECT_THAT(with(&wootz_matrix::data, nullptr), HasSubstr("'product' [2,2] must not be NULL"));
  EXPECT_THAT(with(&wootz_matrix::data, reinterpret_cast<char*>(memory.data()) + 1),
              HasSubstr("aligned to 8"));
  EXPECT_THAT(with(&wootz_matrix::dtype, WOOTZ_INT32),
              HasSubstr("'product' is int32, but must be float32 or"));
  EXPECT_THAT(with(&wootz_matrix::dtype, WOOTZ_FLOAT32), HasSubstr("they must have one type"));
  EXPECT_THAT(with(&wootz_matrix::rows, -1), HasSubstr("negative size"));
  EXPECT_THAT(with(&wootz_matrix::rows, INT64_MAX), HasSubstr("more than 2^46"));
  EXPECT_THAT(with(&wootz_matrix::rows, 3), HasSubstr("'product' [3,2] must be of shape [2,2]"));
  EXPECT_THAT(with(&wootz_matrix::row_stride, INT64_MIN), HasSubstr("reach over"));
  for (const int64_t stride : {0, 1, -1})
    EXPECT_THAT(with(&wootz_matrix::row_stride, stride), HasSubstr("coincide"));
  EXPECT_THAT(message(wootz_linalg_matmul(wide, wide, wide)),
              AllOf(HasSubstr("'a' [2,3] has 3 columns"), HasSubstr("'b' [2,3] has 2 rows")));
  EXPECT_THAT(message(wootz_linalg_solve(wide, square, square)), HasSubstr("must be square"));
  EXPECT_THAT(message(wootz_linalg_lstsq(square, linalg::row_major(memory.data(), 3, 2), square)),
              HasSubstr("as many rows"));
  EXPECT_THAT(message(wootz_linalg_cholesky(wide, wide)), HasSubstr("must be square"));
}

// While it lives, the CBLAS takes every product.
struct ForcedCblas {
  ForcedCblas() { setenv("_WOOTZ_CBLAS", "always", 1); }
  ~ForcedCblas() { unsetenv("_WOOTZ_CBLAS"); }
};

TEST_P(Linalg, GivesTheSameAnswersByTheCblas) {
  const ForcedCblas forced;
  for (const auto [m, n, k] :
       {std::array<size_t, 3>{1, 1, 1}, {1, 17, 5}, {7, 1, 3}, {5, 9, 1}, {101, 7, 9}, {7, 101, 9}})
    expect_products_in_all_orders(m, n, k);
  const Rows a = whole_numbers(60, 60);
  const Rows x = whole_numbers(60, 3, 2);
  EXPECT_LT(distance(answer(wootz_linalg_solve, a, a * x), x), tolerance());
#if !defined(__APPLE__)
  if (dlopen("libopenblas.so.0", RTLD_LAZY | RTLD_NOLOAD) == nullptr)
    GTEST_SKIP() << "OpenBLAS is not installed";
#endif
}

}  // namespace
}  // namespace wootz::test
