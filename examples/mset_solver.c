/* The hybrid's step on MSet(D, M), as a program that `ftrlcvx verify` can run:
 *
 *     cc -O2 -o mset_solver mset_solver.c -lm
 *     ftrlcvx verify --program "./mset_solver 10 5" --set "MSet(10, 5)" --weights
 *
 * Each line of its input has D costs c and D weights w. It answers with the x that minimises
 * sum_i c_i x_i + w_i psi(x_i) subject to sum_i x_i = M, for psi(x) = -sqrt(x) + (1 - x) log(1 - x).
 * That x solves c_i + shift + w_i psi'(x_i) = 0, with the shift that gives the right sum.
 */

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#define GAMMA 1.0  /* The weight of psi's second term. */
#define EDGE 100.0 /* log(x / (1 - x)) is sought between -EDGE and EDGE. */

/* psi' at the x whose log(x / (1 - x)) is z. In z, both x and 1 - x keep their digits. */
static double slope(double z) {
    return -0.5 * sqrt(1 + exp(-z)) + GAMMA * (log1p(exp(z)) - 1);
}

/* The x at which psi' has a given value. */
static double inverse(double value) {
    double low = -EDGE, high = EDGE;
    while (high - low > 1e-13) {
        double middle = (low + high) / 2;
        if (slope(middle) < value) low = middle; else high = middle;
    }
    return 1 / (1 + exp(-low));
}

static void solve(int d, int m, const double *cost, const double *weight, double *x) {
    /* At the low shift every x_i is at least m / d, and at the high one at most that. */
    double even = slope(fmin(log((double)m / (d - m)), EDGE)), low = INFINITY, high = -INFINITY;
    for (int i = 0; i < d; i++) {
        low = fmin(low, -cost[i] - weight[i] * even);
        high = fmax(high, -cost[i] - weight[i] * even);
    }
    for (int halving = 0; halving < 70; halving++) {
        double shift = (low + high) / 2, sum = 0;
        for (int i = 0; i < d; i++) sum += x[i] = inverse(-(cost[i] + shift) / weight[i]);
        if (sum > m) low = shift; else high = shift;
    }
}

int main(int argc, char **argv) {
    int d = argc == 3 ? atoi(argv[1]) : 0, m = argc == 3 ? atoi(argv[2]) : 0;
    double *line = 0 < m && m < d ? calloc(d, 3 * sizeof *line) : NULL;
    if (!line) {
        fputs("usage: mset_solver D M, with 0 < M < D\n", stderr);
        return 2;
    }
    double *x = line + 2 * d;
    for (int count = 0; scanf("%lf", &line[count]) == 1;) {
        if (++count < 2 * d) continue;
        count = 0;
        solve(d, m, line, line + d, x);
        for (int i = 0; i < d; i++) printf("%.17g%c", x[i], i + 1 < d ? ' ' : '\n');
        fflush(stdout); /* Or the answer waits in a buffer, and the call runs out of time. */
    }
    free(line);
    return 0;
}
