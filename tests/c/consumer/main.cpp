// Prints the library's version, and the mean of 1 and 3.
#include <cstdio>
#include <memory>

#include <gunjip/gunjip.h>

int main()
{
    const std::unique_ptr<gj_context, decltype(&gj_context_destroy)> ctx(gj_context_create(nullptr),
                                                                         gj_context_destroy);
    const double values[] = {1, 3};
    const gj_matrix x = gj_dense(values, GJ_FLOAT64, 2, 1);
    double mean, scatter;
    if (gj_moments(ctx.get(), &x, nullptr, &mean, &scatter) != GJ_OK)
        return 1;
    std::printf("%s %g\n", gj_version(), mean);
}
