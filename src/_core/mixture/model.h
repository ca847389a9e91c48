/* A mixture's parameters: their storage, the densities that they give, and their updates. */
#ifndef GJ_MIXTURE_MODEL_H
#define GJ_MIXTURE_MODEL_H

#include "mixture/pass.h"

gj_status gj_check_model(gj_context *ctx, const gj_mixture *model, const gj_matrix *x,
                         bool with_covariances);

/* New arrays for a model of the same form as `like`. */
gj_status gj_alloc_model(gj_context *ctx, gj_mixture *model, const gj_mixture *like);

void gj_copy_model(const gj_mixture *to, const gj_mixture *from);

/* The log determinant of a component's factor. */
double gj_log_factor(const gj_mixture *model, int64_t component);

/* For gj_pass: of the model's Gaussians, or under its posterior of their expected log densities. */
void gj_set_offsets(const gj_mixture *model, double *offsets);

/* The same for the posterior predictive, a mixture of Student's t (Bishop 2006, section 10.2.3). */
void gj_set_predictive(const gj_mixture *model, double *offsets, gj_tail *tails);

typedef struct {
    const double *ridge; /* by column */
    /* Whether a covariance that is not positive definite is mended or refused. Mending adds to the
     * diagonal in proportion to it. */
    bool mends;
    const gj_mixture_prior *prior; /* null for maximum likelihood */
    bool ridge_on_prior;
    double least_mass;
} gj_estimator;

/* Sets the factors from the covariances. */
gj_status gj_factor_model(gj_context *ctx, const gj_mixture *model, bool mends);

/* The M step, from moments about the model's means. */
gj_status gj_update_model(gj_context *ctx, const gj_mixture *model, const gj_moments *moments,
                          const gj_estimator *estimator);

/* The part of it that sets a Bayesian model's weights and counts. */
void gj_update_counts(const gj_mixture *model, const double *masses, const gj_estimator *estimator);

/* The evidence lower bound just after an update, apart from a constant. */
double gj_evidence_bound(const gj_mixture *model, const gj_moments *moments);

#endif
