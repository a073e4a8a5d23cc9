// ViennaCL's sparse solvers and matrix products, checked by their residuals. Without an argument, it lists its jobs.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <numeric>
#include <viennacl/compressed_matrix.hpp>
#include <viennacl/linalg/cg.hpp>
#include <viennacl/linalg/gmres.hpp>
#include <viennacl/linalg/norm_2.hpp>
#include <viennacl/linalg/prod.hpp>
#include <viennacl/matrix.hpp>
#include <viennacl/tools/matrix_generation.hpp>
using namespace viennacl;

// The median seconds of a job, after the first one and a second of warming up.
template <class Job> double steady(Job job) {
    job();
    std::vector<double> times;
    for (size_t least : {1, 3})
        for (times.clear(); times.size() < least || std::accumulate(times.begin(), times.end(), 0.0) < 1;) {
            auto start = std::chrono::steady_clock::now();
            job();
            times.push_back(std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
        }
    std::sort(times.begin(), times.end());
    return times[times.size() / 2];
}

int main(int argc, char **argv) {
    if (argc < 2) return puts("viennacl_cg viennacl_gmres viennacl_gemm viennacl_spgemm viennacl_vectors") < 0;
    std::string name = argv[1];
    double seconds, error;
    if (name == "viennacl_gemm") {
        size_t n = 1024;
        std::vector<std::vector<float>> host(n, std::vector<float>(n));
        for (size_t i = 0; i < n * n; i++) host[i / n][i % n] = i * 7919 % 101 / 101.f;
        matrix<float> a(n, n), c(n, n);
        copy(host, a);
        seconds = steady([&] { c = linalg::prod(a, a), backend::finish(); });
        vector<float> x = scalar_vector<float>(n, 1), ax = linalg::prod(a, x), aax = linalg::prod(a, ax), cx = linalg::prod(c, x);
        error = float(linalg::norm_2(cx - aax)) / float(linalg::norm_2(aax));
    } else if (name == "viennacl_vectors") {
        size_t n = 1 << 23;
        vector<float> a = scalar_vector<float>(n, 2), b = scalar_vector<float>(n, 3), c(n), expected = scalar_vector<float>(n, 4);
        seconds = steady([&] {
            c = linalg::element_div(linalg::element_prod(a + b, a - b) + linalg::element_prod(b, b) + 2.f * b + a, b);
            backend::finish();
        });
        error = float(linalg::norm_2(c - expected)) / float(linalg::norm_2(expected));
    } else {  // An implicit step of the heat equation, which converges in some tens of iterations.
        size_t side = name == "viennacl_cg" ? 400 : 200, n = side * side;
        std::vector<std::map<unsigned, double>> host(n);
        for (size_t i = 0; i < n; i++)
            for (size_t j : {i - side, i - 1, i, i + 1, i + side})
                if (j < n) host[i][j] = i == j ? 4.2 : -1;
        compressed_matrix<double> a(n, n), square;
        copy(host, a);
        std::vector<double> values(n);
        for (size_t i = 0; i < n; i++) values[i] = i * 7919 % 101;
        vector<double> b(n), x(n);
        copy(values, b);
        seconds = steady([&] {
            if (name == "viennacl_cg") x = linalg::solve(a, b, linalg::cg_tag(1e-8, 200));
            else if (name == "viennacl_gmres") x = linalg::solve(a, b, linalg::gmres_tag(1e-6, 200, 20));
            else square = linalg::prod(a, a);
            backend::finish();
        });
        if (name == "viennacl_spgemm") x = linalg::prod(a, b), b = vector<double>(linalg::prod(square, b));
        vector<double> ax = linalg::prod(a, x);
        error = double(linalg::norm_2(ax - b)) / double(linalg::norm_2(b));
    }
    if (!(error < 1e-4)) return fprintf(stderr, "the result is off by %g of its norm\n", error), 1;
    printf("%g\n", seconds);
}
