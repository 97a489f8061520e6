/* JSON as Python writes it. */
#ifndef COMMON_PYTHON_JSON_H
#define COMMON_PYTHON_JSON_H

/* Respells, in place, the words that JSON lacks: Infinity as 1e308, which is infinite as a float,
 * and NaN as {}, which is no number to anyone. */
void respell_non_finite(char *text);

#endif
