#include "linalg/factorizations.h"

#include <Eigen/Cholesky>
#include <Eigen/LU>
#include <Eigen/QR>

#include "cpu/matrix_product.h"

// Eigen is compiled for the oldest processors, and has no threads. So its products, where a large
// factorisation spends its time, go to the engine, by the specialisation with which Eigen itself calls a
// BLAS.
namespace Eigen::internal {  // NOLINT(readability-identifier-naming)

template <int kLeftOrder, bool kConjugatesLeft, int kRightOrder, bool kConjugatesRight>
struct general_matrix_matrix_product<Index, double, kLeftOrder, kConjugatesLeft, double, kRightOrder,
                                     kConjugatesRight, ColMajor, 1> {
  using Traits = gebp_traits<double, double>;

  // A column-major product is the row-major product of the transposed operands, swapped.
  static void run(Index rows, Index columns, Index depth, const double* left, Index left_stride,
                  const double* right, Index right_stride, double* result, Index /*increment*/,
                  Index result_stride, double scale, level3_blocking<double, double>& /*blocking*/,
                  GemmParallelInfo<Index>* /*threads*/ = nullptr) {
    using Operand = wootz::cpu::MatrixProduct<double>::Operand;
    if (rows == 0 || columns == 0 || depth == 0) return;
    const auto transposed = [](const double* data, Index stride, int order) {
      return order == ColMajor ? Operand{data, stride, 1} : Operand{data, 1, stride};
    };
    wootz::cpu::multiply<double>({columns, rows, depth, transposed(right, right_stride, kRightOrder),
                                  transposed(left, left_stride, kLeftOrder), result, result_stride, scale,
                                  true});
  }
};

}  // namespace Eigen::internal

namespace wootz::linalg {
namespace {

using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;
using Block = Eigen::Ref<MatrixXd>;
using ConstBlock = Eigen::Ref<const MatrixXd>;
using Lu = Eigen::PartialPivLU<MatrixXd>;

Eigen::Map<MatrixXd> mapped(const Matrix& matrix) {
  return {static_cast<double*>(matrix.data), matrix.rows, matrix.columns};
}

void subtract_product(Block result, const ConstBlock& left, const ConstBlock& right) {
  result.noalias() -= left * right;
}

// b = triangle^-1 b. Halving turns most of the work into products.
template <int kMode>
void solve_triangle(const ConstBlock& triangle, Block b) {
  constexpr Index kLeaf = 16;
  if (triangle.rows() <= kLeaf) return triangle.triangularView<kMode>().solveInPlace(b);
  const Index top = triangle.rows() / 2;
  const Index rest = triangle.rows() - top;
  if constexpr (kMode == Eigen::Upper) {
    solve_triangle<kMode>(triangle.bottomRightCorner(rest, rest), b.bottomRows(rest));
    subtract_product(b.topRows(top), triangle.topRightCorner(top, rest), b.bottomRows(rest));
    solve_triangle<kMode>(triangle.topLeftCorner(top, top), b.topRows(top));
  } else {
    solve_triangle<kMode>(triangle.topLeftCorner(top, top), b.topRows(top));
    subtract_product(b.bottomRows(rest), triangle.bottomLeftCorner(rest, top), b.topRows(top));
    solve_triangle<kMode>(triangle.bottomRightCorner(rest, rest), b.bottomRows(rest));
  }
}

// b = (L U)^-1 b.
void solve_factors(const MatrixXd& factors, const Block& b) {
  solve_triangle<Eigen::UnitLower>(factors, b);
  solve_triangle<Eigen::Upper>(factors, b);
}

// No matrix within E of a, element by element, is singular if the spectral radius of |a^-1| E is below 1.
// Unlike a condition number, that radius is the same however the rows and columns are scaled. Here E bounds
// the rounding of a and of its factors, and the power method bounds the radius from above.
bool is_regular_at_some_scale(const ConstBlock& a, const Lu& lu, double epsilon) {
  constexpr int kRounds = 8;
  constexpr double kLargestRadius = 0.5;
  const Index size = a.rows();
  MatrixXd inverse = MatrixXd::Identity(size, size);
  solve_factors(lu.matrixLU(), inverse);
  inverse = inverse.cwiseAbs();
  const MatrixXd factors = lu.matrixLU().cwiseAbs();
  const MatrixXd sizes = (lu.permutationP() * a).cwiseAbs();
  VectorXd vector = VectorXd::Ones(size);
  for (int round = 0; round < kRounds; ++round) {
    const VectorXd upper = factors.triangularView<Eigen::Upper>() * vector;
    const VectorXd both = factors.triangularView<Eigen::UnitLower>() * upper;
    const VectorXd given = sizes * vector;
    const VectorXd errors = epsilon * given + epsilon_of(Precision::kDouble) * both;
    const VectorXd image = inverse * errors;
    if ((image.array() < kLargestRadius * vector.array()).all()) return true;
    vector = image / image.maxCoeff();
  }
  return false;
}

}  // namespace

bool solve_in_place(const Matrix& a, const Matrix& b, double epsilon) {
  const Lu lu(mapped(a));
  if ((lu.matrixLU().diagonal().array() == 0).any()) return false;
  // The estimate is cheap, and clears most matrices. It may fall some times short of the condition number.
  constexpr double kSafety = 8;
  if (!(lu.rcond() > kSafety * epsilon) && !is_regular_at_some_scale(mapped(a), lu, epsilon)) return false;
  if (b.is_empty()) return true;
  Eigen::Map<MatrixXd> x = mapped(b);
  x = lu.permutationP() * x;
  solve_factors(lu.matrixLU(), x);
  return true;
}

int64_t fit(const Matrix& a, const Matrix& b, const Matrix& x, double threshold) {
  Eigen::CompleteOrthogonalDecomposition<MatrixXd> factors;
  factors.setThreshold(threshold).compute(mapped(a));
  const MatrixXd sides = mapped(b);
  const MatrixXd solution = factors.solve(sides);
  mapped(x) = solution;
  return factors.rank();
}

// Eigen's own loop over blocks would keep the updates to itself.
bool cholesky_in_place(const Matrix& a, double epsilon) {
  constexpr Index kStep = 128;
  Eigen::Map<MatrixXd> whole = mapped(a);
  const VectorXd diagonal = whole.diagonal();
  for (Index first = 0; first < a.rows; first += kStep) {
    const Index width = std::min<Index>(kStep, a.rows - first);
    const Index rest = a.rows - first - width;
    const MatrixXd done = whole.block(first, 0, width, first).transpose();
    subtract_product(whole.block(first, first, width + rest, width),
                     whole.block(first, 0, width + rest, first), done);
    Block corner = whole.block(first, first, width, width);
    if (Eigen::LLT<Block>(corner).info() != Eigen::Success) return false;
    MatrixXd below = whole.block(first + width, first, rest, width).transpose();
    if (rest > 0) solve_triangle<Eigen::Lower>(corner, below);
    whole.block(first + width, first, rest, width) = below.transpose();
  }
  whole.triangularView<Eigen::StrictlyUpper>().setZero();
  // A pivot that is no more than the rounding of its element might as well be negative.
  return (whole.diagonal().array().square() > epsilon * diagonal.array()).all();
}

}  // namespace wootz::linalg
