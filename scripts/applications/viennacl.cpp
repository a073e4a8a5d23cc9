// Solves Poisson's equation on a grid with ViennaCL's iterative solvers, and checks each residual on the
// host.

#define CL_TARGET_OPENCL_VERSION 120
#define VIENNACL_WITH_OPENCL
#include <cmath>
#include <cstdio>
#include <map>
#include <vector>
#include <viennacl/compressed_matrix.hpp>
#include <viennacl/linalg/bicgstab.hpp>
#include <viennacl/linalg/cg.hpp>
#include <viennacl/linalg/gmres.hpp>

using Rows = std::vector<std::map<unsigned, double>>;

constexpr unsigned SIDE = 48, SIZE = SIDE * SIDE;

static Rows laplacian() {
    Rows rows(SIZE);
    for (unsigned i = 0; i < SIZE; i++) {
        rows[i][i] = 4;
        if (i % SIDE != 0) rows[i][i - 1] = rows[i - 1][i] = -1;
        if (i >= SIDE) rows[i][i - SIDE] = rows[i - SIDE][i] = -1;
    }
    return rows;
}

template <class Solver> static bool solves(const char *name, const Solver &solver) {
    const Rows rows = laplacian();
    std::vector<double> right(SIZE), solution(SIZE);
    for (unsigned i = 0; i < SIZE; i++) right[i] = 1 + std::sin(i);
    viennacl::compressed_matrix<double> matrix(SIZE, SIZE);
    viennacl::vector<double> vector(SIZE);
    viennacl::copy(rows, matrix);
    viennacl::copy(right, vector);
    viennacl::copy(viennacl::linalg::solve(matrix, vector, solver), solution);

    double residual = 0, norm = 0;
    for (unsigned i = 0; i < SIZE; i++) {
        double rest = right[i];
        for (auto [column, value] : rows[i]) rest -= value * solution[column];
        residual = std::hypot(residual, rest);
        norm = std::hypot(norm, right[i]);
    }
    std::printf("%s: residual %.1e after %lu iterations\n", name, residual / norm,
                (unsigned long)solver.iters());
    return residual / norm < 1e-9;
}

int main() {
    using namespace viennacl::linalg;
    bool is_right = solves("CG", cg_tag(1e-10, 1000));
    is_right &= solves("BiCGStab", bicgstab_tag(1e-10, 1000));
    is_right &= solves("GMRES", gmres_tag(1e-10, 1000, 30));
    return !is_right;
}
