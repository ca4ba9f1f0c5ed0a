/* An SVC's decision values and votes, from its fitted attributes. */
#include <math.h>

enum { LINEAR, POLY, RBF, SIGMOID };

typedef struct {
    int kernel, degree, n_classes, n_features, n_vectors;
    double gamma, coef0;
    const int *n_support;    /* vectors of each class; the vectors are grouped by class */
    const double *vectors;   /* n_vectors x n_features */
    const double *dual_coef; /* (n_classes - 1) x n_vectors, in libsvm's signs */
    const double *intercept; /* one for each pair of classes */
} Model;

static double compute_kernel(const Model *m, const double *x, const double *v) {
    double sum = 0;
    for (int f = 0; f < m->n_features; f++)
        sum += m->kernel == RBF ? (x[f] - v[f]) * (x[f] - v[f]) : x[f] * v[f];
    switch (m->kernel) {
    case POLY: return pow(m->gamma * sum + m->coef0, m->degree);
    case RBF: return exp(-m->gamma * sum);
    case SIGMOID: return tanh(m->gamma * sum + m->coef0);
    default: return sum;
    }
}

/* Returns the sum of dual_coef * K over one class's vectors, in its pair with `opponent`. */
static double compute_kernel_sum(const Model *m, const double *K, int class_index, int opponent) {
    int start = 0, row = opponent > class_index ? opponent - 1 : opponent;
    for (int c = 0; c < class_index; c++) start += m->n_support[c];
    double sum = 0;
    for (int s = start; s < start + m->n_support[class_index]; s++)
        sum += m->dual_coef[row * m->n_vectors + s] * K[s];
    return sum;
}

/* Writes each class pair's decision value for `x` to `values`, and returns the winner's index. */
int svc_evaluate(const Model *m, const double *x, double *values) {
    double K[m->n_vectors];
    for (int s = 0; s < m->n_vectors; s++)
        K[s] = compute_kernel(m, x, m->vectors + s * m->n_features);

    int votes[m->n_classes], pair = 0, best = 0;
    for (int c = 0; c < m->n_classes; c++) votes[c] = 0;
    for (int i = 0; i < m->n_classes; i++)
        for (int j = i + 1; j < m->n_classes; j++, pair++) {
            values[pair] = compute_kernel_sum(m, K, i, j) + compute_kernel_sum(m, K, j, i)
                + m->intercept[pair];
            votes[values[pair] > 0 ? i : j]++;
        }
    for (int c = 1; c < m->n_classes; c++)
        if (votes[c] > votes[best]) best = c;
    return best;
}
