/* The activations and their derivatives, over the whole range of their inputs. */
#ifndef TERN_REFERENCE_ELEMENTWISE_ACTIVATION_H
#define TERN_REFERENCE_ELEMENTWISE_ACTIVATION_H

#include "reference/expectation.h"

double ref_activate(const ref_pass *pass, tern_activation_kind kind, double x);
double ref_activate_for_gradient(const ref_pass *pass, tern_activation_kind kind, double x);
double ref_derivative(const ref_pass *pass, tern_activation_kind kind, double x);

#endif
